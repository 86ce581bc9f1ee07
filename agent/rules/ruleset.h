/* The rules in force, from all files. A ruleset owns all that it holds. */
#pragma once

#include "rules/claims.h"

/* A file whose rules are not in force: it has an error, and there is no last good version. */
struct broken_file {
	char *path;
	char *error;	      /* the first */
	struct strv names;    /* of its rules, as far as they could be read */
	bool has_requirement; /* as far as it could be read */
};

struct ruleset {
	VECTOR(struct rule) rules; /* in order of precedence */
	struct claims claims;
	struct strmap skipped;
	struct strmap required;		   /* requiredRules: from a name to where it was written */
	VECTOR(struct broken_file) broken; /* sorted by path */
	struct strv files;		   /* the paths of those whose rules are in force, sorted */
	bool incomplete; /* some rules could not be read, so their keys are not known */
};

/* Fills in the claims. Call it again after the rules have changed. */
void ruleset_index(struct ruleset *ruleset);
const struct rule *ruleset_find(const struct ruleset *ruleset, const char *name);
/* Adds the keys that `old` publishes and `ruleset` does not. */
void ruleset_dropped_keys(const struct ruleset *ruleset, const struct ruleset *old,
			  struct strv *keys);

void ruleset_clear(struct ruleset *ruleset);
