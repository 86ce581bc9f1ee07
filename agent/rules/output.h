/* What a rule can put on a Node. A list of outputs owns its strings, and starts zeroed. */
#pragma once

#include "base/text.h"

enum output_kind {
	OUTPUT_LABEL,
};

struct output {
	enum output_kind kind;
	char *key;
	char *value;
};

/* Sorted by kind, and then by key. */
struct outputs {
	struct output *items;
	size_t count;
};

/* The value, or NULL if there is no such output. */
const char *outputs_get(const struct outputs *outputs, enum output_kind kind, const char *key);
void outputs_set(struct outputs *outputs, enum output_kind kind, const char *key,
		 const char *value);
void outputs_merge(struct outputs *outputs, const struct outputs *from);
bool outputs_equal(const struct outputs *a, const struct outputs *b);
void outputs_clear(struct outputs *outputs);
