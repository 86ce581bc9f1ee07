#include "publish/patch.h"

#include "base/label.h"
#include "publish/ownership.h"

const char *const note_keys[NOTE_COUNT] = {
	[NOTE_STATE] = ANNOTATION_STATE,
	[NOTE_STATUS] = ANNOTATION_STATUS,
};

static void add_output(struct patch *patch, struct change *change, const struct goal *goal)
{
	const struct output_goal *output = VECTOR_FIND(goal->outputs[change->kind], change->key);

	change->cause = goal_explain(goal, output);
	change->repair = output->listed && !change->old;
	if (output->rule != NO_RULE && !goal->settings.pruning) {
		change->rule = xstrdup(goal->damper->ruleset->rules.items[output->rule].name);
		change->state = goal_rule_state(goal, output->rule);
	}
	if (change->kind != OUTPUT_LABEL && output->ground == GROUND_RULE && change->value)
		patch->needs_state = true;
}

struct change *patch_add(struct patch *patch, struct change *change, const struct goal *goal)
{
	struct change *added = VECTOR_PUSH(patch->changes);

	*added = *change;
	*change = (struct change){};
	patch->part = change_part(added);

	switch (added->topic) {
	case TOPIC_OUTPUT:
		add_output(patch, added, goal);
		break;
	case TOPIC_OWNED_LIST:
		added->cause =
			xstrdup(goal->settings.pruning ? "pruned" : "the owned keys have changed");
		break;
	case TOPIC_CONDITION:
		added->cause = goal_explain_condition(goal);
		break;
	}
	return added;
}

static void finish_condition(struct patch *patch, const struct goal *goal)
{
	const struct condition *shown = &goal->node->condition;
	bool is_transition = !text_equal(goal->condition.status, shown->status);

	condition_copy(&patch->condition, &goal->condition);
	text_assign(&patch->condition.since, is_transition ? NULL : xstrdup(shown->since));
}

static void finish_status(struct patch *patch, const struct goal *goal)
{
	const char *shown = node_annotation(goal->node, ANNOTATION_STATUS);

	if (!goal->settings.pruning)
		patch->status = xstrdup(text_or(goal->status, shown));
	patch->carries[NOTE_STATUS] = !text_equal(patch->status, shown);
}

void patch_finish(struct patch *patch, const struct goal *goal, bool adopts)
{
	const struct ownership ownership = { goal, &patch->changes, adopts };

	if (patch->part == PART_CONDITION) {
		finish_condition(patch, goal);
		return;
	}
	patch->state = ownership_build_state(&ownership);
	patch->carries[NOTE_STATE] = !state_equal(&patch->state, &goal->node->state);
	if (patch->part == PART_METADATA) {
		patch->owned = ownership_list_labels(&ownership);
		finish_status(patch, goal);
	}
}

bool patch_can_drop(const struct patch *patch, enum note note)
{
	return patch->carries[note] && !(note == NOTE_STATE && patch->needs_state);
}

bool patch_has_passengers(const struct patch *patch)
{
	FOREACH_NOTE(note)
		if (patch_can_drop(patch, note))
			return true;
	return false;
}

bool patch_tests_taints(const struct patch *patch)
{
	return patch->part == PART_TAINTS && patch->unconditional;
}

static bool is_shown(const struct patch *patch, const struct change *change,
		     const struct node *node)
{
	switch (change->topic) {
	case TOPIC_OUTPUT:
		return output_values_equal(
			change->kind, node_value(node, change->kind, change->key), change->value);
	case TOPIC_OWNED_LIST:
		return text_equal(node_annotation(node, ANNOTATION_OWNED), change->value);
	case TOPIC_CONDITION:
		break;
	}
	return condition_equal(&node->condition, &patch->condition);
}

void patch_verify(struct patch *patch, const struct node *node)
{
	FOREACH(change, patch->changes)
		change->landed = is_shown(patch, change, node);
	patch->note_landed[NOTE_STATE] = state_equal(&patch->state, &node->state);
	patch->note_landed[NOTE_STATUS] =
		text_equal(patch->status, node_annotation(node, ANNOTATION_STATUS));
}

void patch_apply(const struct patch *patch, struct node *node)
{
	FOREACH(change, patch->changes)
		if (change->topic == TOPIC_OUTPUT)
			node_set_value(node, change->kind, change->key, change->value);
	if (patch->part == PART_METADATA && patch->changes.count)
		node_set_value(node, OUTPUT_ANNOTATION, ANNOTATION_OWNED, patch->owned);
	if (patch->part == PART_CONDITION)
		condition_copy(&node->condition, &patch->condition);
	if (patch->carries[NOTE_STATUS])
		node_set_value(node, OUTPUT_ANNOTATION, ANNOTATION_STATUS, patch->status);
	if (patch->carries[NOTE_STATE]) {
		state_clear(&node->state);
		node->state = state_copy(&patch->state);
	}
}

void patch_clear(struct patch *patch)
{
	changes_clear(&patch->changes);
	condition_clear(&patch->condition);
	state_clear(&patch->state);
	free(patch->owned);
	free(patch->status);
	*patch = (struct patch){};
}
