/* The values of the outputs of a rule that holds. */
#pragma once

#include "decide/verdict.h"

/* Fills in the verdict. False if a value refers to a fact that could not be read. */
bool yields_evaluate(const struct rule *rule, const struct outcome *outcome,
		     const struct scope *scope, struct verdict *verdict);
