#include "cli/check_report.h"

#include "base/json.h"
#include "base/log.h"
#include "cli/command.h"

static const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}

/* The numbers stand apart, so that a directory with no rules does not look like a success. */
static void print_totals(const struct check_report *report)
{
	bool all_skipped = report->own_rules && report->skipped_imports.count == report->own_rules;

	printf("%s: %zu rule%s in %zu file%s", all_skipped ? "all skipped" : "valid",
	       report->own_rules, plural(report->own_rules), report->files, plural(report->files));
	if (report->builtin_rules)
		printf(", and %zu built in", report->builtin_rules);
	putchar('\n');
}

static void print_dropped_keys(const struct check_report *report)
{
	FOREACH(key, report->dropped_keys)
		print_line("%s", *key);
	if (report->dropped_keys.count)
		log_info("these keys would leave every Node; check that nothing selects on them");
	else
		log_info("no label key is dropped");
}

static void print_change(const char *machine, const struct change *change)
{
	switch (change->kind) {
	case CHANGE_LOST:
		print_line("%s loses %s=%s: %s", machine, change->key, change->before,
			   change->cause);
		break;
	case CHANGE_REPLACED:
		print_line("%s loses %s=%s: the value becomes \"%s\"", machine, change->key,
			   change->before, change->after);
		break;
	case CHANGE_UNCERTAIN:
		print_line("%s may lose %s: %s", machine, change->key, change->cause);
		break;
	case CHANGE_GAINED:
		print_line("%s gains %s=%s", machine, change->key, change->after);
		break;
	}
}

static void print_machines(const struct check_report *report)
{
	const struct machines *machines = &report->machines;
	size_t uncertain = machines_with(machines, CHANGE_UNCERTAIN);

	FOREACH(machine, *machines)
		FOREACH(change, machine->changes)
			print_change(machine->name, change);
	fflush(stdout);
	if (report->has_selectors)
		log_info("a recording has no Node, so every nodeSelector was taken to match");
	if (uncertain)
		log_info("for %zu machine%s the recording cannot tell; `driverlabel facts` with "
			 "the new rules records what they need",
			 uncertain, plural(uncertain));
	log_info("%zu of %zu machine%s would lose a label, and %zu would gain one",
		 machines_losing(machines), machines->count, plural(machines->count),
		 machines_with(machines, CHANGE_GAINED));
}

static void print_imports(const struct check_report *report)
{
	size_t skipped = report->skipped_imports.count;
	AUTO_FREE char *line = xasprintf("imported rules: %zu run, %zu skipped",
					 report->imported_rules - skipped, skipped);

	/* With --against, the output is a list that scripts read. */
	if (report->mode == CHECK_MODE_VALIDATE)
		puts(line);
	else
		log_info("%s", line);
}

void check_report_print_text(const struct check_report *report)
{
	if (report->errors.count && !report->machines.count)
		return;

	switch (report->mode) {
	case CHECK_MODE_VALIDATE:
		print_totals(report);
		break;
	case CHECK_MODE_KEYS:
		print_dropped_keys(report);
		break;
	case CHECK_MODE_MACHINES:
		print_machines(report);
		break;
	}
	if (report->imported_rules)
		print_imports(report);
}

static void set_count(json_object *object, const char *key, size_t count)
{
	json_set(object, key, must(json_object_new_int64((int64_t)count)));
}

static void write_machine(json_object *object, const struct machine *machine)
{
	static const char *const names[CHANGE_KINDS] = {
		[CHANGE_LOST] = "lost",
		[CHANGE_REPLACED] = "changed",
		[CHANGE_UNCERTAIN] = "uncertain",
		[CHANGE_GAINED] = "gained",
	};

	json_set_string(object, "name", machine->name);
	json_set_string(object, "file", machine->file);
	for (size_t kind = 0; kind < CHANGE_KINDS; kind++)
		json_set_array(object, names[kind]);
	FOREACH(change, machine->changes) {
		json_object *entry = json_append_object(json_member(object, names[change->kind]));

		json_set_string(entry, "key", change->key);
		json_set_optional(entry, "before", change->before);
		json_set_optional(entry, "after", change->after);
		json_set_string(entry, "cause", change->cause);
	}
}

void check_report_print_json(const struct check_report *report)
{
	CLEANUP(json_putp) json_object *root = json_new_object();

	json_set_bool(root, "valid", !report->errors.count);
	json_set_strv(root, "errors", &report->errors);
	json_set_strv(root, "warnings", &report->warnings);
	set_count(root, "files", report->files);
	set_count(root, "rules", report->own_rules);
	set_count(root, "builtinRules", report->builtin_rules);

	json_object *imported = json_set_object(root, "imported");

	set_count(imported, "run", report->imported_rules - report->skipped_imports.count);
	set_count(imported, "skipped", report->skipped_imports.count);
	json_set_strmap(imported, "causes", &report->skipped_imports);

	if (report->mode != CHECK_MODE_VALIDATE)
		json_set_strv(root, "droppedKeys", &report->dropped_keys);
	if (report->mode == CHECK_MODE_MACHINES) {
		json_object *machines = json_set_array(root, "machines");

		FOREACH(machine, report->machines)
			write_machine(json_append_object(machines), machine);
	}
	puts(json_text(root, true));
}

void check_report_clear(struct check_report *report)
{
	strv_clear(&report->errors);
	strv_clear(&report->warnings);
	strmap_clear(&report->skipped_imports);
	strv_clear(&report->dropped_keys);
	machines_clear(&report->machines);
}
