#include "base/log.h"
#include "cli/check_report.h"
#include "cli/command.h"

static void add_all(struct strv *list, const struct strv *more)
{
	FOREACH(item, *more)
		strv_add(list, *item);
}

/* NULL if the rule runs. */
static const char *cause_of_skip(const struct ruleset *ruleset, const struct rule *rule)
{
	if (rule_obstacle(rule))
		return rule_obstacle(rule);
	if (strmap_has(&ruleset->skipped, rule->name) || strmap_has(&ruleset->skipped, "*"))
		return "listed in skippedRules";
	return NULL;
}

static void count_rules(struct check_report *report, const struct ruleset *ruleset)
{
	FOREACH(rule, ruleset->rules) {
		const char *cause = cause_of_skip(ruleset, rule);

		report->builtin_rules += rule->builtin;
		report->has_selectors |= rule->selector.count > 0;
		if (rule->format != FORMAT_NFD)
			continue;
		report->imported_rules++;
		if (cause)
			strmap_set(&report->skipped_imports, rule->name, cause);
	}
	report->own_rules = ruleset->rules.count - report->builtin_rules;
}

/* The old rules' warnings are left out: they may be the very thing that the change mends. */
static void compare(struct check_report *report, const struct ruleset *ruleset,
		    const struct options *options)
{
	struct rule_sources sources = { options->against, .builtin = options->agent.rules.builtin };
	CLEANUP(catalogue_freep) struct catalogue *old = catalogue_load(&sources, NULL);
	struct comparison comparison = { &old->ruleset, ruleset, &report->errors,
					 &report->warnings };

	add_all(&report->errors, &old->errors);
	if (report->errors.count)
		return;
	ruleset_dropped_keys(ruleset, &old->ruleset, &report->dropped_keys);
	if (report->mode == CHECK_MODE_MACHINES)
		machines_compare(&report->machines, options->facts, &comparison);
}

static void examine(struct check_report *report, const struct options *options)
{
	struct rule_sources sources = options->agent.rules;

	if (options->operands.count)
		sources = (struct rule_sources){ options->operands, .builtin = sources.builtin };

	CLEANUP(catalogue_freep) struct catalogue *catalogue = catalogue_load(&sources, NULL);

	add_all(&report->errors, &catalogue->errors);
	add_all(&report->warnings, &catalogue->warnings);
	report->files = catalogue->files.count;
	count_rules(report, &catalogue->ruleset);
	if (report->mode != CHECK_MODE_VALIDATE && !report->errors.count)
		compare(report, &catalogue->ruleset, options);
	if (options->strict && report->warnings.count)
		strv_add(&report->errors, "with --strict, a warning counts as an error");
}

static enum exit_code judge(const struct check_report *report)
{
	if (report->errors.count)
		return EXIT_USAGE;
	if (report->mode == CHECK_MODE_KEYS && report->dropped_keys.count)
		return EXIT_NO;
	if (machines_losing(&report->machines))
		return EXIT_NO;
	return machines_with(&report->machines, CHANGE_UNCERTAIN) ? EXIT_FAILED : EXIT_YES;
}

/* `probe` shares the variables for these flags, so a value that suits only it is passed over. */
static bool flags_are_valid(const struct options *options)
{
	bool known_format =
		text_equal(options->output, "table") || text_equal(options->output, "json");

	if (options_has_flag(options, "output") && !known_format) {
		log_error("--output: \"%s\" is not table or json", options->output);
		return false;
	}
	if (options_has_flag(options, "facts") && !options->against.count) {
		log_error("--facts needs --against, the rules to compare with; for one machine's "
			  "labels, use `driverlabel probe --facts`");
		return false;
	}
	return true;
}

static enum check_mode mode_of(const struct options *options)
{
	if (!options->against.count)
		return CHECK_MODE_VALIDATE;
	return options->facts ? CHECK_MODE_MACHINES : CHECK_MODE_KEYS;
}

static enum exit_code run(const struct options *options)
{
	CLEANUP(check_report_clear) struct check_report report = { .mode = mode_of(options) };

	if (!flags_are_valid(options))
		return EXIT_USAGE;
	examine(&report, options);
	FOREACH(warning, report.warnings)
		log_warning("%s", *warning);
	FOREACH(error, report.errors)
		log_error("%s", *error);
	if (text_equal(options->output, "json"))
		check_report_print_json(&report);
	else
		check_report_print_text(&report);
	return judge(&report);
}

const struct command check_command = { "check", COMMAND_CHECK, "[PATH...]",
				       "Validate rules, or compare them with earlier ones", run };
