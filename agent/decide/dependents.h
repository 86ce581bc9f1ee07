/*
 * Which rules a fact concerns, and an order in which each rule comes after those that it reads.
 * Both are for one ruleset, and borrow from it.
 */
#pragma once

#include "rules/ruleset.h"

struct dependent {
	const char *set;
	const char *name; /* "" if any instance concerns the rule */
	size_t rule;
};

struct dependents {
	VECTOR(struct dependent) index; /* sorted by set, and then by name */
	VECTOR(size_t) order;
};

struct dependents dependents_build(const struct ruleset *ruleset);

/* Sets the flag of each rule that the changes concern. */
void dependents_mark(const struct dependents *dependents, const struct fact_changes *changes,
		     bool *flags);
/* Whether any rule reads this instance of the set; or with no name, anything in it. */
bool dependents_exist(const struct dependents *dependents, const char *set, const char *name);

void dependents_clear(struct dependents *dependents);
