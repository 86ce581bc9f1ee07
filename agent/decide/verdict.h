/* Whether a whole rule holds, and the labels that follow from it. A verdict owns its labels. */
#pragma once

#include "decide/feature.h"

struct verdict {
	enum truth truth;
	enum truth applies;   /* whether its `when` holds, or has held since boot */
	unsigned polled;      /* the kinds of fact that could change it without sending an event */
	struct strmap labels; /* empty unless it holds */
	bool in_doubt; /* it holds, but a failed read hides which branch lends version and count */
};

struct outcome check_evaluate(const struct check *check, const struct scope *scope);
/* All checks of one branch of anyOf, or with branch 0, those outside it. */
struct outcome branch_evaluate(const struct rule *rule, unsigned branch, const struct scope *scope);
struct verdict rule_evaluate(const struct rule *rule, const struct scope *scope);

/* A scope starts before the first rule, and then passes the rules in order. */
struct scope scope_begin(const struct facts *facts);
void scope_pass(struct scope *scope, const struct rule *rule, enum truth truth);
void scope_clear(struct scope *scope);
