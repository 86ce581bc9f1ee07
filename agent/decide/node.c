#include "decide/node.h"

const char *node_value(const struct node *node, enum output_kind kind, const char *key)
{
	return strmap_get(&node->values[kind], key);
}

const char *node_annotation(const struct node *node, const char *key)
{
	return node_value(node, OUTPUT_ANNOTATION, key);
}

void node_set_value(struct node *node, enum output_kind kind, const char *key, const char *value)
{
	if (value)
		strmap_set(&node->values[kind], key, value);
	else
		strmap_remove(&node->values[kind], key);
}

bool taint_has_key(const char *key_and_effect, const char *key)
{
	return text_starts_with(key_and_effect, key) && key_and_effect[strlen(key)] == ':';
}

void condition_copy(struct condition *to, const struct condition *from)
{
	text_assign(&to->status, xstrdup(from->status));
	text_assign(&to->reason, xstrdup(from->reason));
	text_assign(&to->message, xstrdup(from->message));
	text_assign(&to->since, xstrdup(from->since));
}

bool condition_equal(const struct condition *a, const struct condition *b)
{
	return text_equal(a->status, b->status) && text_equal(a->reason, b->reason) &&
	       text_equal(a->message, b->message);
}

void condition_clear(struct condition *condition)
{
	condition_copy(condition, &(struct condition){});
}

struct node *node_copy(const struct node *node)
{
	struct node *copy = xcalloc(sizeof(*copy));

	*copy = (struct node){ .name = xstrdup(node->name),
			       .uid = xstrdup(node->uid),
			       .version = node->version,
			       .taint_list = xstrdup(node->taint_list),
			       .state = state_copy(&node->state),
			       .only_own_labels = node->only_own_labels };
	FOREACH_OUTPUT_KIND(kind)
		strmap_merge(&copy->values[kind], &node->values[kind]);
	condition_copy(&copy->condition, &node->condition);
	return copy;
}

void node_free(struct node *node)
{
	if (!node)
		return;
	FOREACH_OUTPUT_KIND(kind)
		strmap_clear(&node->values[kind]);
	free(node->name);
	free(node->uid);
	free(node->taint_list);
	state_clear(&node->state);
	condition_clear(&node->condition);
	free(node);
}

void node_freep(struct node **node)
{
	node_free(*node);
}
