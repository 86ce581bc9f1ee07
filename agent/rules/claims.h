/* The keys that rules can publish, and so own. Claims borrow their values from the rules. */
#pragma once

#include "rules/rule.h"

struct claim {
	char *key;
	enum output_kind kind;
	size_t rule;
	const char *value; /* NULL if it depends on the facts */
	bool marks_skip;   /* NAME.managed */
};

struct claims {
	struct claim *items;
	size_t count;
};

/* `index` is the rule's place in its ruleset. */
void claims_add_rule(struct claims *claims, const struct rule *rule, size_t index);
/* By key, then by kind, then by rule. */
void claims_sort(struct claims *claims);
void claims_clear(struct claims *claims);
