#include "publish/status_keeper.h"

#include "base/label.h"
#include "rules/configmap.h"

#define BOOT_ID_LENGTH 8

/* One run of status_keeper_describe(). */
struct draft {
	const struct status_inputs *inputs;
	const char *shown_text;
	struct status shown; /* empty if the Node has none from this boot */
	struct status status;
};

static const struct ruleset *ruleset_of(const struct draft *draft)
{
	return draft->inputs->goal->damper->ruleset;
}

static void histories_clear(struct rule_histories *histories)
{
	FOREACH(history, *histories)
		free(history->name);
	free(histories->items);
	*histories = (struct rule_histories){};
}

/* An earlier agent on this boot has seen more than this one. */
static void inherit_histories(struct status_keeper *keeper, const struct status *shown)
{
	FOREACH(rule, shown->rules)
		*VECTOR_PUSH(keeper->histories) = (struct rule_history){
			.name = xstrdup(rule->name),
			.state = rule->state,
			.since = rule->since,
			.was_ready = !rule->required || rule->state == STATE_READY,
		};
}

static void advance_histories(struct status_keeper *keeper, const struct draft *draft)
{
	const struct goal *goal = draft->inputs->goal;
	const struct ruleset *ruleset = ruleset_of(draft);
	CLEANUP(histories_clear) struct rule_histories old = keeper->histories;

	keeper->histories = (struct rule_histories){};
	for (size_t i = 0; i < ruleset->rules.count; i++) {
		const char *name = ruleset->rules.items[i].name;
		const struct rule_history *before = VECTOR_FIND(old, name);
		enum rule_state state = goal_rule_state(goal, i);
		bool holds = goal->damper->standings[i].verdict.truth == TRUTH_YES;

		*VECTOR_PUSH(keeper->histories) = (struct rule_history){
			.name = xstrdup(name),
			.state = state,
			.since = before && before->state == state ? before->since
								  : draft->inputs->now,
			.was_ready = holds || (before && before->was_ready),
		};
	}
	FOREACH(history, old) {
		if (!catalogue_is_waiting(draft->inputs->catalogue) ||
		    ruleset_find(ruleset, history->name))
			continue;

		struct rule_history *kept = VECTOR_PUSH(keeper->histories);

		*kept = *history;
		history->name = NULL;
	}
	VECTOR_SORT(keeper->histories, compare_items_by_name);
}

/* Most machines lack most of the hardware that the built-in rules know, and that is no news. */
static bool concerns_node(const struct goal *goal, size_t index, const struct rule_history *history)
{
	const struct rule *rule = &goal->damper->ruleset->rules.items[index];

	if (goal->roles[index] == ROLE_UNSELECTED ||
	    goal->damper->standings[index].verdict.applies == TRUTH_NO)
		return false;
	return !rule->builtin || rule->has_when || rule->required || history->was_ready;
}

static void add_rule(struct draft *draft, size_t index, const struct rule_history *history)
{
	const struct rule *rule = &ruleset_of(draft)->rules.items[index];
	const struct standing *standing = &draft->inputs->goal->damper->standings[index];
	const struct rule_status *shown = VECTOR_FIND(draft->shown.rules, rule->name);
	struct rule_status *entry = VECTOR_PUSH(draft->status.rules);

	*entry = (struct rule_status){
		.name = xstrdup(rule->name),
		.state = history->state,
		/* Two agents that saw a change in different seconds must not fight over which. */
		.since = shown && shown->state == history->state ? shown->since : history->since,
		.version = xstrdup(standing->verdict.version),
		.required = rule->required && !rule->dry_run,
		.dry_run = rule->dry_run,
		.digest = rule_digest_text(rule),
	};
	if (entry->state == STATE_SKIPPED || standing->stance == STANCE_WITHDRAW || rule->dry_run)
		return;
	FOREACH(output, standing->outputs)
		if (output->kind == OUTPUT_LABEL)
			tags_add(&entry->labels, output->key);
}

/* Explaining takes time, and a label's removal may be waiting, so only as many as can be shown. */
static void explain_rules(struct draft *draft, bool required)
{
	const struct ruleset *ruleset = ruleset_of(draft);
	size_t explained = 0;

	FOREACH(entry, draft->status.rules) {
		bool failing = entry->state == STATE_NOT_READY || entry->state == STATE_UNKNOWN;

		if (!failing || entry->required != required)
			continue;
		if (explained++ == STATUS_MAX_CAUSES)
			return;

		size_t index = (size_t)(ruleset_find(ruleset, entry->name) - ruleset->rules.items);

		entry->cause = damper_explain(draft->inputs->goal->damper, index);
	}
}

static void add_rules(struct draft *draft, const struct rule_histories *histories)
{
	const struct ruleset *ruleset = ruleset_of(draft);

	for (size_t i = 0; i < ruleset->rules.count; i++) {
		const char *name = ruleset->rules.items[i].name;
		const struct rule_history *history = VECTOR_FIND(*histories, name);

		if (concerns_node(draft->inputs->goal, i, history))
			add_rule(draft, i, history);
		else
			tags_add(&draft->status.unlisted, name);
	}
	VECTOR_SORT(draft->status.rules, compare_items_by_name);
	explain_rules(draft, true);
	explain_rules(draft, false);
}

static void add_broken_file(struct status *status, const char *path, const char *error)
{
	struct broken_status *broken = VECTOR_FIND_OR_ADD(status->broken, path);

	/* There is little room, and an error starts with its file's name. */
	if (text_starts_with(error, path) && error[strlen(path)] == ':')
		error += strlen(path) + strspn(error + strlen(path), ": ");
	text_assign(&broken->error, xstrdup(error));
}

static void add_problems(struct draft *draft)
{
	const struct status_inputs *inputs = draft->inputs;

	FOREACH(broken, inputs->catalogue->ruleset.broken)
		if (broken->damage != DAMAGE_NOT_LISTED)
			add_broken_file(&draft->status, broken->path, broken->error);
	FOREACH(file, inputs->catalogue->files)
		if (file->error)
			add_broken_file(&draft->status, file->path, file->error);
	for (size_t i = 0; inputs->losses && i < inputs->losses->count; i++)
		loss_copy(VECTOR_PUSH(draft->status.losses), &inputs->losses->items[i]);
}

/* Until every source has answered, what the Node says of the missing rules stands. */
static void keep_awaited_rules(struct draft *draft)
{
	struct status *status = &draft->status;
	CLEANUP(status_clear) struct status shown;

	status_parse(draft->shown_text, &shown);
	FOREACH(entry, shown.rules) {
		if (ruleset_find(ruleset_of(draft), entry->name))
			continue;
		*VECTOR_PUSH(status->rules) = *entry;
		*entry = (struct rule_status){};
	}
	VECTOR_SORT(status->rules, compare_items_by_name);
	FOREACH(broken, shown.broken)
		if (configmap_has_file(broken->file))
			add_broken_file(status, broken->file, broken->error);

	text_assign(&status->hash, TAKE(shown.hash));
	buffer_clear(&status->unlisted.digits);
	status->unlisted = shown.unlisted;
	shown.unlisted = (struct tags){};
}

/* Whether the Node's text is what the draft would give with the figures that the Node shows. */
static bool differs_only_in_figures(struct draft *draft)
{
	FOREACH(entry, draft->status.rules) {
		const struct rule_status *shown = VECTOR_FIND(draft->shown.rules, entry->name);

		if (entry->cause && shown && shown->cause &&
		    cause_still_holds(shown->cause, entry->cause))
			text_assign(&entry->cause, xstrdup(shown->cause));
	}

	AUTO_FREE char *text = status_format(&draft->status);

	return text_equal(text, draft->shown_text);
}

static void draft_clear(struct draft *draft)
{
	status_clear(&draft->shown);
	status_clear(&draft->status);
}

char *status_keeper_describe(struct status_keeper *keeper, const struct status_inputs *inputs)
{
	const char *boot_id = inputs->goal->settings.boot_id;
	CLEANUP(draft_clear) struct draft draft = { .inputs = inputs };

	draft.shown_text = node_annotation(inputs->goal->node, ANNOTATION_STATUS);
	draft.status.agent = xstrdup(VERSION);
	draft.status.hash = xstrdup(ruleset_of(&draft)->hash);
	draft.status.boot = boot_id ? xstrndup(boot_id, BOOT_ID_LENGTH) : NULL;
	if (status_parse(draft.shown_text, &draft.shown) &&
	    !text_equal(draft.shown.boot, draft.status.boot))
		status_clear(&draft.shown);
	if (!keeper->has_seen_node)
		inherit_histories(keeper, &draft.shown);
	keeper->has_seen_node = true;

	advance_histories(keeper, &draft);
	add_rules(&draft, &keeper->histories);
	add_problems(&draft);
	if (draft.shown.hash && catalogue_is_waiting(inputs->catalogue))
		keep_awaited_rules(&draft);

	AUTO_FREE char *text = status_format(&draft.status);

	if (!text_equal(text, draft.shown_text) && differs_only_in_figures(&draft))
		return xstrdup(draft.shown_text);
	return TAKE(text);
}

void status_keeper_clear(struct status_keeper *keeper)
{
	histories_clear(&keeper->histories);
	keeper->has_seen_node = false;
}
