#include "cli/check_machines.h"

#include <errno.h>
#include <fcntl.h>

#include "base/label.h"
#include "cli/command.h"
#include "cli/results.h"

#define EXTENSION ".json"

/* What one set of rules says about one key. */
struct side {
	const struct goal *goal;
	const struct output_goal *label; /* NULL if no rule claims the key */
	enum intent intent;
	const char *value;
};

static struct side side_of(const struct goal *goal, const char *key)
{
	const struct output_goal *label = VECTOR_FIND(goal->outputs[OUTPUT_LABEL], key);

	if (!label)
		return (struct side){ .goal = goal, .intent = INTENT_REMOVE };
	return (struct side){ goal, label, label->intent, label->value };
}

static const struct rule *rule_of(const struct side *side)
{
	return &side->goal->damper->ruleset->rules.items[side->label->rule];
}

/* NAME.managed tells of a skip, and nothing is scheduled by it. */
static bool marks_skip(const struct side *side)
{
	AUTO_FREE char *mark =
		side->label ? label_key_for(rule_of(side)->name, SUFFIX_MANAGED) : NULL;

	return mark && text_equal(side->label->key, mark);
}

static char *explain(const struct side *side)
{
	if (!side->label)
		return xstrdup("no rule publishes it any more");
	return goal_explain(side->goal, side->label);
}

/* False if nothing would change, as far as the recording shows. */
static bool classify(const struct side *before, const struct side *after, enum change_kind *kind)
{
	bool had_label = before->intent == INTENT_SET;
	/* A skipped rule's label is not ours, so it goes only if a rule now claims it. */
	bool may_have_had_label =
		before->intent == INTENT_HOLD || (before->intent == INTENT_RELEASE && after->label);

	switch (after->intent) {
	case INTENT_SET:
		*kind = had_label ? CHANGE_REPLACED : CHANGE_GAINED;
		return !text_equal(before->value, after->value);
	case INTENT_REMOVE:
		*kind = had_label ? CHANGE_LOST : CHANGE_UNCERTAIN;
		return had_label || may_have_had_label;
	case INTENT_HOLD:
		*kind = CHANGE_UNCERTAIN;
		return had_label;
	case INTENT_RELEASE:
		break;
	}
	return false;
}

static void compare_key(struct machine *machine, const struct goal *old, const struct goal *new,
			const char *key)
{
	struct side before = side_of(old, key);
	struct side after = side_of(new, key);
	enum change_kind kind;

	if (marks_skip(&before) || marks_skip(&after) || !classify(&before, &after, &kind))
		return;
	*VECTOR_PUSH(machine->changes) = (struct change){
		.kind = kind,
		.key = xstrdup(key),
		.before = xstrdup(before.value),
		.after = xstrdup(after.value),
		.cause = explain(&after),
	};
}

/* Older recordings lack what newer built-in rules ask about, which is not the user's concern. */
static void warn_of_unknown_rules(const struct machine *machine, const struct results *results,
				  const struct comparison *comparison)
{
	for (size_t i = 0; i < comparison->new->rules.count; i++) {
		const struct rule *rule = &comparison->new->rules.items[i];

		if (goal_rule_state(&results->goal, i) != STATE_UNKNOWN || rule->builtin)
			continue;

		AUTO_FREE char *cause = results_cause(results, i);

		strv_take(comparison->warnings, xasprintf("%s: rule %s cannot be evaluated: %s",
							  machine->file, rule->name, cause));
	}
}

static void compare_facts(struct machine *machine, struct facts *facts,
			  const struct comparison *comparison)
{
	/* With any grace at all, an unknown rule holds its labels and so differs from one that
	 * fails. */
	CLEANUP(results_clear) struct results old = { .damper.grace = SEC };
	CLEANUP(results_clear) struct results new = { .damper.grace = SEC };

	results_evaluate(&old, comparison->old, facts);
	results_evaluate(&new, comparison->new, facts);
	FOREACH(label, old.goal.outputs[OUTPUT_LABEL])
		compare_key(machine, &old.goal, &new.goal, label->key);
	FOREACH(label, new.goal.outputs[OUTPUT_LABEL])
		if (!VECTOR_FIND(old.goal.outputs[OUTPUT_LABEL], label->key))
			compare_key(machine, &old.goal, &new.goal, label->key);
	warn_of_unknown_rules(machine, &new, comparison);
}

static void compare_file(struct machines *machines, const char *path,
			 const struct comparison *comparison)
{
	CLEANUP(facts_clear) struct facts facts = {};

	if (!command_read_recording(path, &facts, comparison->errors))
		return;

	struct machine *machine = VECTOR_PUSH(*machines);

	machine->file = xstrdup(path);
	machine->name = xstrdup(basename(path));
	if (text_ends_with(machine->name, EXTENSION))
		*strrchr(machine->name, '.') = '\0';
	compare_facts(machine, &facts, comparison);
}

static void compare_directory(struct machines *machines, const char *path, const struct strv *names,
			      const struct comparison *comparison)
{
	bool found = false;

	FOREACH(name, *names) {
		AUTO_FREE char *file = path_join(path, *name);

		if (text_starts_with(*name, "."))
			continue;
		if (text_ends_with(*name, EXTENSION)) {
			compare_file(machines, file, comparison);
			found = true;
		} else {
			strv_take(
				comparison->warnings,
				xasprintf(
					"%s: ignored, since a recording's name ends in " EXTENSION,
					file));
		}
	}
	/* With no machine, no label is lost, and a wrong path would pass for a safe change. */
	if (!found)
		strv_take(comparison->errors,
			  xasprintf("%s: there is no recording (*" EXTENSION ") in it", path));
}

void machines_compare(struct machines *machines, const char *path,
		      const struct comparison *comparison)
{
	CLEANUP(strv_clear) struct strv names = {};
	int err = text_equal(path, "-") ? -ENOTDIR : directory_list(AT_FDCWD, path, &names);

	if (err == -ENOTDIR)
		compare_file(machines, path, comparison);
	else if (err)
		strv_take(comparison->errors, xasprintf("%s: %s", path, strerror(-err)));
	else
		compare_directory(machines, path, &names, comparison);
}

static bool has_change(const struct machine *machine, enum change_kind kind)
{
	FOREACH(change, machine->changes)
		if (change->kind == kind)
			return true;
	return false;
}

size_t machines_with(const struct machines *machines, enum change_kind kind)
{
	size_t count = 0;

	FOREACH(machine, *machines)
		count += has_change(machine, kind);
	return count;
}

size_t machines_losing(const struct machines *machines)
{
	size_t count = 0;

	FOREACH(machine, *machines)
		count += has_change(machine, CHANGE_LOST) || has_change(machine, CHANGE_REPLACED);
	return count;
}

void machines_clear(struct machines *machines)
{
	FOREACH(machine, *machines) {
		FOREACH(change, machine->changes) {
			free(change->key);
			free(change->before);
			free(change->after);
			free(change->cause);
		}
		free(machine->changes.items);
		free(machine->name);
		free(machine->file);
	}
	free(machines->items);
	*machines = (struct machines){};
}
