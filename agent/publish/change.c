#include "publish/change.h"

#include "base/label.h"
#include "publish/ownership.h"

static struct change change_new(enum topic topic, const char *what, const char *key,
				const char *value, const char *old)
{
	return (struct change){ .id = xasprintf("%s %s", what, key),
				.topic = topic,
				.key = xstrdup(key),
				.value = xstrdup(value),
				.old = xstrdup(old) };
}

struct change change_of_condition(const struct goal *goal)
{
	return change_new(TOPIC_CONDITION, "condition", CONDITION_TYPE, goal->condition.status,
			  goal->node->condition.status);
}

static void find_outputs(struct changes *changes, const struct goal *goal, enum output_kind kind)
{
	FOREACH(output, goal->outputs[kind]) {
		const char *shown = node_value(goal->node, kind, output->key);
		bool is_decided = output->intent == INTENT_SET || output->intent == INTENT_REMOVE;

		if (!is_decided || output_values_equal(kind, shown, output->value))
			continue;

		struct change *change = VECTOR_PUSH(*changes);

		*change = change_new(TOPIC_OUTPUT, output_types[kind]->name, output->key,
				     output->value, shown);
		change->kind = kind;
	}
}

struct changes changes_find(const struct goal *goal)
{
	struct changes changes = {};
	const struct ownership as_it_is = { goal, &changes, .adopts = true };
	AUTO_FREE char *owned = ownership_list_labels(&as_it_is);
	const char *listed = node_annotation(goal->node, ANNOTATION_OWNED);

	FOREACH_OUTPUT_KIND(kind)
		find_outputs(&changes, goal, kind);
	if (!text_equal(owned, listed))
		*VECTOR_PUSH(changes) =
			change_new(TOPIC_OWNED_LIST, "annotation", ANNOTATION_OWNED, owned, listed);
	if (!condition_equal(&goal->condition, &goal->node->condition))
		*VECTOR_PUSH(changes) = change_of_condition(goal);
	return changes;
}

static int compare_changes(const void *a, const void *b)
{
	const struct change *x = a, *y = b;

	if (x->topic != y->topic)
		return x->topic < y->topic ? -1 : 1;
	if (x->kind != y->kind)
		return x->kind < y->kind ? -1 : 1;
	return strcmp(x->key, y->key);
}

const struct change *changes_get(const struct changes *changes, enum output_kind kind,
				 const char *key)
{
	const struct change wanted = { .topic = TOPIC_OUTPUT, .kind = kind, .key = (char *)key };
	size_t index = VECTOR_SEEK(*changes, &wanted, compare_changes);

	if (index == changes->count || compare_changes(&wanted, &changes->items[index]) != 0)
		return NULL;
	return &changes->items[index];
}

void changes_clear(struct changes *changes)
{
	FOREACH(change, *changes) {
		free(change->id);
		free(change->key);
		free(change->value);
		free(change->old);
		free(change->rule);
		free(change->cause);
	}
	free(changes->items);
	*changes = (struct changes){};
}

enum node_part change_part(const struct change *change)
{
	switch (change->topic) {
	case TOPIC_OUTPUT:
		return output_types[change->kind]->part;
	case TOPIC_CONDITION:
		return PART_CONDITION;
	case TOPIC_OWNED_LIST:
		break;
	}
	return PART_METADATA;
}

bool change_is_of(const struct change *change, enum output_kind kind)
{
	return change->topic == TOPIC_OUTPUT && change->kind == kind;
}

bool change_is_removal(const struct change *change)
{
	return change->topic == TOPIC_OUTPUT && !change->value && change->kind != OUTPUT_TAINT;
}

char *change_describe(const struct change *change)
{
	bool is_taint = change_is_of(change, OUTPUT_TAINT);

	if (!change->value && is_taint)
		return xasprintf("taint %.*s removed", (int)strcspn(change->key, ":"), change->key);
	if (!change->value)
		return xasprintf("%s removed", change->id);
	if (change->topic == TOPIC_OWNED_LIST)
		return xasprintf("%s updated", change->id);
	if (!change->old && is_taint && !*change->value)
		return xasprintf("%s added", change->id);
	if (!change->old)
		return xasprintf("%s=%s added", change->id, change->value);
	if (text_equal(change->old, change->value))
		return xasprintf("%s=%s updated", change->id, change->value);
	return xasprintf("%s=%s changed from \"%s\"", change->id, change->value, change->old);
}
