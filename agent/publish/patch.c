#include "publish/patch.h"

#include "base/label.h"

static char *owned_after(const struct goal *goal, const struct node *node,
			 const struct changes *changes, bool adopt)
{
	struct buffer owned = {};

	FOREACH(label, goal->labels) {
		const struct change *change = VECTOR_FIND(*changes, label->key);
		const char *shown = strmap_get(&node->labels, label->key);
		bool listed = label->listed;

		if (change)
			listed = change->value;
		else if (label->intent == INTENT_SET)
			listed |= adopt && text_equal(shown, label->value);
		else if (label->intent == INTENT_REMOVE)
			listed &= shown != NULL;
		else if (label->intent == INTENT_RELEASE)
			listed = false;

		if (listed) {
			buffer_separate(&owned, ",");
			buffer_add(&owned, label->key, strlen(label->key));
		}
	}
	return owned.text;
}

static struct change change_new(enum target target, const char *key, const char *value,
				const char *old)
{
	return (struct change){ xstrdup(key), target, xstrdup(value), xstrdup(old) };
}

struct change change_of_condition(const struct goal *goal, const struct node *node)
{
	return change_new(TARGET_CONDITION, "condition " CONDITION_TYPE, goal->condition.status,
			  node->condition.status);
}

struct changes changes_find(const struct goal *goal, const struct node *node)
{
	struct changes changes = {};
	AUTO_FREE char *owned = owned_after(goal, node, &changes, true);

	FOREACH(label, goal->labels) {
		const char *shown = strmap_get(&node->labels, label->key);

		if ((label->intent == INTENT_SET || label->intent == INTENT_REMOVE) &&
		    !text_equal(shown, label->value))
			*VECTOR_PUSH(changes) =
				change_new(TARGET_LABEL, label->key, label->value, shown);
	}
	if (!text_equal(owned, node->owned))
		*VECTOR_PUSH(changes) = change_new(
			TARGET_ANNOTATION, "annotation " ANNOTATION_OWNED, owned, node->owned);
	if (goal->taint == INTENT_SET && !node_has_taint(node, TAINT_EFFECT))
		*VECTOR_PUSH(changes) =
			change_new(TARGET_TAINT, "taint " TAINT_KEY, TAINT_EFFECT, NULL);
	if (goal->taint == INTENT_REMOVE && node_has_taint(node, NULL))
		*VECTOR_PUSH(changes) =
			change_new(TARGET_TAINT, "taint " TAINT_KEY, NULL, TAINT_EFFECT);
	if (!condition_equal(&goal->condition, &node->condition))
		*VECTOR_PUSH(changes) = change_of_condition(goal, node);
	return changes;
}

bool change_is_removal(const struct change *change)
{
	return change->target == TARGET_LABEL && !change->value;
}

char *change_describe(const struct change *change)
{
	const char *kind = change->target == TARGET_LABEL ? "label " : "";
	const char *joint = change->target == TARGET_TAINT ? ":" : "=";

	if (!change->value)
		return xasprintf("%s%s removed", kind, change->key);
	if (change->target == TARGET_ANNOTATION)
		return xasprintf("%s updated", change->key);
	if (!change->old)
		return xasprintf("%s%s%s%s added", kind, change->key, joint, change->value);
	if (text_equal(change->old, change->value))
		return xasprintf("%s=%s updated", change->key, change->value);
	return xasprintf("%s%s=%s changed from \"%s\"", kind, change->key, change->value,
			 change->old);
}

void changes_clear(struct changes *changes)
{
	FOREACH(change, *changes) {
		free(change->key);
		free(change->value);
		free(change->old);
		free(change->rule);
		free(change->cause);
	}
	free(changes->items);
	*changes = (struct changes){};
}

struct change *patch_add(struct patch *patch, struct change *change, const struct goal *goal)
{
	const struct label_goal *label = VECTOR_FIND(goal->labels, change->key);
	struct change *added = VECTOR_PUSH(patch->changes);

	*added = *change;
	*change = (struct change){};
	if (label) {
		added->cause = goal_explain(goal, label);
		added->repair = label->listed && !added->old;
		if (label->rule != NO_RULE && !goal->pruning) {
			added->rule = xstrdup(goal->damper->ruleset->rules.items[label->rule].name);
			added->state = goal_rule_state(goal, label->rule);
		}
	} else if (goal->pruning) {
		added->cause = xstrdup("pruned");
	} else if (added->target == TARGET_ANNOTATION) {
		added->cause = xstrdup("the owned keys have changed");
	} else {
		added->cause = xstrdup(text_or(goal->condition.message, "no rule is required"));
	}
	return added;
}

void patch_finish(struct patch *patch, const struct goal *goal, const struct node *node, bool adopt)
{
	patch->owned = owned_after(goal, node, &patch->changes, adopt);
	condition_copy(&patch->condition, &goal->condition);
	text_assign(&patch->condition.since,
		    text_equal(goal->condition.status, node->condition.status)
			    ? xstrdup(node->condition.since)
			    : NULL);
}

enum target patch_target(const struct patch *patch)
{
	return patch->changes.items[0].target;
}

static bool is_shown(const struct patch *patch, const struct change *change,
		     const struct node *node)
{
	switch (change->target) {
	case TARGET_LABEL:
		return text_equal(strmap_get(&node->labels, change->key), change->value);
	case TARGET_ANNOTATION:
		return text_equal(node->owned, change->value);
	case TARGET_TAINT:
		return node_has_taint(node, change->value) == (change->value != NULL);
	default:
		return condition_equal(&node->condition, &patch->condition);
	}
}

void patch_verify(struct patch *patch, const struct node *node)
{
	FOREACH(change, patch->changes)
		change->landed = is_shown(patch, change, node);
}

void patch_clear(struct patch *patch)
{
	changes_clear(&patch->changes);
	condition_clear(&patch->condition);
	free(patch->owned);
	*patch = (struct patch){};
}
