/* A verdict in words. The caller owns every string that it gets. */
#pragma once

#include "decide/verdict.h"

struct explanation {
	enum truth truth;
	const char *kind; /* module, device, path, kernel, rule or feature */
	struct buffer found;
	struct buffer cause; /* empty if the check holds */
};

struct explanation check_explain(const struct check *check, const struct scope *scope);
void explanation_clear(struct explanation *explanation);

/* Why a rule with this verdict is not ready, in one line. */
char *rule_explain(const struct rule *rule, const struct verdict *verdict,
		   const struct scope *scope);
