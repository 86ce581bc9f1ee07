/*
 * Joins the rules of several files into one ruleset. Add every file, check, add a fallback for
 * each file that the checks blame, check again, and finish.
 */
#pragma once

#include "rules/candidates.h"

/* It starts zeroed, but for `incumbents` and `candidates.errors`, which are borrowed. */
struct merger {
	const struct strmap *incumbents; /* from a rule's name to the file that last had it */
	struct candidates candidates;
	VECTOR(struct contributor *) files;
	size_t rule_count; /* of the files' own */
};

void merger_add_builtin(struct merger *merger);
/* Takes the rules. Set the first three members of `file`; the merger owns the copy it returns. */
struct contributor *merger_add(struct merger *merger, struct contributor file,
			       struct ruleset *rules);
/* Takes those rules of the file's last good version that nothing has replaced. */
void merger_add_fallback(struct merger *merger, struct contributor *file, struct ruleset *rules);

/* Repeated names, and selectors that read the agent's own keys. */
void merger_check_clashes(struct merger *merger);
/* The names in `needs` and `requiredRules`. */
void merger_check_references(struct merger *merger);

/* Moves the rules that passed, and the broken files, into an empty ruleset. */
void merger_finish(struct merger *merger, struct ruleset *ruleset, struct strv *warnings);
void merger_clear(struct merger *merger);
