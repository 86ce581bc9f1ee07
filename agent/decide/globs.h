/*
 * Tests of attributes whose names are globs. Those that share a directory with a glob in its
 * name, as the state and the rate of any port do, must hold in the same one.
 */
#pragma once

#include "facts/term.h"

struct glob_test {
	const struct expression *expression;
	bool is_complete; /* every name that the glob matches is among the readings */
};

struct glob_tests {
	struct glob_test *items;
	size_t count;
};

/* With `in_every`, they must hold in each directory that is found, and not just in one. */
enum truth globs_hold(const struct glob_tests *tests, const struct readings *readings,
		      bool in_every);

/* Whether a stored reading is one that the name or glob is about. */
bool glob_covers(const char *glob, const struct reading *reading);

void glob_tests_clear(struct glob_tests *tests);
