/* The outputs of an imported rule that holds, as Node Feature Discovery works them out. */
#pragma once

#include "decide/verdict.h"

/*
 * Fills in the verdict. Unless the result is TRUTH_YES, the verdict's `failure` says why the rule
 * gives nothing after all.
 */
enum truth imported_evaluate(const struct rule *rule, const struct scope *scope,
			     struct verdict *verdict);
