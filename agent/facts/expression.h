/*
 * A test of one named value, as Kubernetes' label selectors and NodeFeatureRules both write it.
 * An expression owns its strings and compiled patterns.
 */
#pragma once

#include "base/strmap.h"

enum operation {
	OP_IN,
	OP_NOT_IN,
	OP_EXISTS,
	OP_DOES_NOT_EXIST, /* label selectors end here */
	OP_IN_REGEXP,
	OP_GT,
	OP_GE,
	OP_LT,
	OP_LE,
	OP_GT_LT,
	OP_GE_LE,
	OP_IS_TRUE,
	OP_IS_FALSE,
};

extern const char *const operation_names[]; /* ends with NULL */

struct expression {
	char *key;
	enum operation operation;
	struct strv values;
	bool as_version; /* order values as versions, not as integers */
	VECTOR(struct pcre2_real_code_8 *) patterns;
};

struct expressions {
	struct expression *items;
	size_t count;
};

/* Checks the values against the operation and compiles patterns. Returns a message, or NULL. */
char *expression_prepare(struct expression *expression);

/* Node Feature Discovery's meaning: only DoesNotExist holds for a NULL (missing) value. */
bool expression_holds(const struct expression *expression, const char *value);

/* Kubernetes' meaning, where NotIn also holds for a missing label. */
bool selector_matches(const struct expressions *selector, const struct strmap *labels);

/* Like strverscmp(), but "05" is five, not a fraction. */
int version_compare(const char *a, const char *b);

void expression_describe(const struct expression *expression, struct buffer *out);
void expressions_clear(struct expressions *expressions);
