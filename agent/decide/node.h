/* The parts of a Node that the agent reads or writes. A node owns all that it holds. */
#pragma once

#include <stdint.h>

#include "decide/state.h"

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
	struct strmap values[OUTPUT_KIND_COUNT]; /* its labels and so on, whoever wrote them */
	char *taint_list; /* as the server sent it, so that others' taints go back unchanged */
	struct state state;
	struct condition condition;
	bool only_own_labels; /* a stand-in for the Node, which no selector can be shown to match */
};

/* The value, or NULL. */
const char *node_value(const struct node *node, enum output_kind kind, const char *key);
const char *node_annotation(const struct node *node, const char *key);
/* A NULL value removes it. */
void node_set_value(struct node *node, enum output_kind kind, const char *key, const char *value);

/* Whether an output of the kind OUTPUT_TAINT is a taint of this key, with any effect. */
bool taint_has_key(const char *key_and_effect, const char *key);

void condition_copy(struct condition *to, const struct condition *from);
bool condition_equal(const struct condition *a, const struct condition *b);
void condition_clear(struct condition *condition);

struct node *node_copy(const struct node *node);
void node_free(struct node *node);
void node_freep(struct node **node);
