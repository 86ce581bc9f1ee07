/* Whether checks hold: one of them, a list, or a whole clause with its branches. */
#pragma once

#include "decide/match.h"
#include "rules/rule.h"

struct outcome {
	enum truth truth;
	const struct checks *branch; /* the first that holds, or NULL */
	bool branch_in_doubt;	     /* one before it is unknown */
};

enum truth check_holds(const struct check *check, const struct scope *scope);
enum truth checks_hold(const struct checks *checks, const struct scope *scope);
struct outcome clause_evaluate(const struct clause *clause, const struct scope *scope);
