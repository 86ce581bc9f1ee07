/* The parts of a Node that the agent reads or writes. A node owns all that it holds. */
#pragma once

#include <stdint.h>

#include "base/strmap.h"

struct taint {
	char *key;
	char *effect;
	char *source; /* as the server sent it, so that others' taints go back unchanged */
};

/* The agent's own condition. It is absent if it has no status. */
struct condition {
	char *status;
	char *reason;
	char *message;
	char *since;
};

struct node {
	char *name;
	char *uid;
	uint64_t version;
	struct strmap labels;
	char *owned; /* the two annotations, or NULL */
	char *skip;
	VECTOR(struct taint) taints;
	struct condition condition;
	bool only_own_labels; /* a stand-in for the Node, which no selector can be shown to match */
};

/* With a NULL effect, any taint of the agent's key counts. */
bool node_has_taint(const struct node *node, const char *effect);

void condition_copy(struct condition *to, const struct condition *from);
bool condition_equal(const struct condition *a, const struct condition *b);
void condition_clear(struct condition *condition);

void node_free(struct node *node);
void node_freep(struct node **node);
