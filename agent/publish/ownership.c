#include "publish/ownership.h"

#include "decide/bids.h"
#include "decide/holds.h"

static bool is_owned(const struct ownership *ownership, enum output_kind kind,
		     const struct output_goal *output)
{
	const struct change *change = changes_get(ownership->changes, kind, output->key);
	const char *shown = node_value(ownership->goal->node, kind, output->key);

	if (change)
		return change->value;

	switch (output->intent) {
	case INTENT_SET:
		return output->listed ||
		       (ownership->adopts && output_values_equal(kind, shown, output->value));
	case INTENT_REMOVE:
		return output->listed && shown;
	case INTENT_HOLD:
		return output->listed;
	case INTENT_RELEASE:
		break;
	}
	return false;
}

char *ownership_list_labels(const struct ownership *ownership)
{
	struct buffer owned = {};

	FOREACH(label, ownership->goal->outputs[OUTPUT_LABEL]) {
		if (!is_owned(ownership, OUTPUT_LABEL, label))
			continue;
		buffer_separate(&owned, ",");
		buffer_add(&owned, label->key, strlen(label->key));
	}
	return owned.text;
}

static void remember_output(struct state *state, const struct goal *goal, enum output_kind kind,
			    const struct output_goal *output)
{
	const struct ruleset *ruleset = goal->damper->ruleset;
	const struct owned_output *before =
		VECTOR_FIND(goal->node->state.outputs[kind], output->key);

	if (output->intent == INTENT_SET) {
		const struct rule *rule = &ruleset->rules.items[output->rule];
		bool is_claimed = bids_find_claim(ruleset, kind, output->key, output->rule);

		state_add_output(state, kind, output->key, rule->file,
				 is_claimed ? NULL : rule->name);
	} else if (before) {
		state_add_output(state, kind, output->key, before->file, before->rule);
	}
}

static void remember_outputs(struct state *state, const struct ownership *ownership,
			     enum output_kind kind)
{
	FOREACH(output, ownership->goal->outputs[kind])
		if (output->ground != GROUND_READINESS && is_owned(ownership, kind, output))
			remember_output(state, ownership->goal, kind, output);
}

static bool will_have_taint(const struct ownership *ownership, const char *key)
{
	FOREACH(change, *ownership->changes)
		if (change_is_of(change, OUTPUT_TAINT) && change->value &&
		    taint_has_key(change->key, key))
			return true;
	FOREACH(shown, ownership->goal->node->values[OUTPUT_TAINT])
		if (taint_has_key(shown->key, key) &&
		    !changes_get(ownership->changes, OUTPUT_TAINT, shown->key))
			return true;
	return false;
}

static enum requirement requirement_of(const struct goal *goal, const struct good_file *file)
{
	FOREACH(rule, file->required)
		if (goal_requires(goal, *rule))
			return REQUIREMENT_HERE;
	return file->required.count ? REQUIREMENT_ELSEWHERE : REQUIREMENT_NONE;
}

/* Of a file with rules that cannot be loaded, what the Node remembers is the better word. */
static void remember_files(struct state *state, const struct goal *goal)
{
	const struct ruleset *ruleset = goal->damper->ruleset;

	FOREACH(file, goal->node->state.files)
		if (holds_is_unreadable(ruleset, file->path) ||
		    VECTOR_FIND(ruleset->broken, file->path))
			state_add_file(state, file);
	FOREACH(file, ruleset->files) {
		const struct file_memory memory = { file->path, requirement_of(goal, file),
						    file->skipped };

		if (VECTOR_FIND(ruleset->broken, file->path))
			continue;
		if (memory.requirement != REQUIREMENT_NONE || memory.skipped.count)
			state_add_file(state, &memory);
	}
}

/* They are escaped here, so that they read back from the Node as they were written. */
static void remember_latches(struct state *state, const struct goal *goal)
{
	const struct state *before = &goal->node->state;
	const struct strmap *latches = goal->settings.latches;

	FOREACH(latch, *(latches ? latches : &before->latches)) {
		AUTO_FREE char *key = text_escape(latch->key, false);
		AUTO_FREE char *value = text_escape(text_or(latch->value, ""), false);

		strmap_set(&state->latches, key, value);
	}
	if (state->latches.count)
		state->boot_id = xstrdup(latches ? goal->settings.boot_id : before->boot_id);
}

/* While a source is still to be listed, it is not known whether the rules have changed. */
static const char *hash_of_rules(const struct goal *goal)
{
	FOREACH(broken, goal->damper->ruleset->broken)
		if (broken->damage == DAMAGE_NOT_LISTED)
			return goal->node->state.rules_hash;
	return goal->damper->ruleset->hash;
}

struct state ownership_build_state(const struct ownership *ownership)
{
	const struct goal *goal = ownership->goal;
	struct state state = {};

	FOREACH_OUTPUT_KIND(kind)
		remember_outputs(&state, ownership, kind);
	FOREACH(key, goal->readiness_keys)
		if (will_have_taint(ownership, *key))
			strv_add(&state.readiness_taints, *key);
	if (!goal->settings.pruning) {
		remember_files(&state, goal);
		remember_latches(&state, goal);
	}
	state_trim(&state);
	if (!state_is_empty(&state))
		state.rules_hash = xstrdup(hash_of_rules(goal));
	return state;
}
