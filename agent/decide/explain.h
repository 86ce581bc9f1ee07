/* A verdict in words. The caller owns every string that it gets. */
#pragma once

#include "decide/verdict.h"

struct explanation {
	enum truth truth;
	const char *kind; /* module, device, path or feature */
	const char *name; /* borrowed from the check */
	struct buffer expected, found;
	struct buffer cause; /* empty if the check holds */
};

struct explanation check_explain(const struct check *check, const struct scope *scope);
void explanation_clear(struct explanation *explanation);

/* Why a rule with this truth is not ready, in one line. */
char *rule_explain(const struct rule *rule, enum truth truth, const struct scope *scope);
