#include "decide/node.h"

#include "base/label.h"

bool node_has_taint(const struct node *node, const char *effect)
{
	FOREACH(taint, node->taints)
		if (text_equal(taint->key, TAINT_KEY) &&
		    (!effect || text_equal(taint->effect, effect)))
			return true;
	return false;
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

void node_free(struct node *node)
{
	if (!node)
		return;
	FOREACH(taint, node->taints) {
		free(taint->key);
		free(taint->effect);
		free(taint->source);
	}
	free(node->taints.items);
	free(node->name);
	free(node->uid);
	free(node->owned);
	free(node->skip);
	strmap_clear(&node->labels);
	condition_clear(&node->condition);
	free(node);
}

void node_freep(struct node **node)
{
	node_free(*node);
}
