/* The values of the outputs of a native rule that holds. */
#pragma once

#include "decide/verdict.h"

/* Fills in the verdict. */
void yields_evaluate(const struct rule *rule, const struct outcome *outcome,
		     const struct scope *scope, struct verdict *verdict);
