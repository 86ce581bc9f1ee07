/* The rules in force, from all files. A ruleset owns all that it holds. */
#pragma once

#include "base/duration.h"
#include "rules/claims.h"

#define BUILTIN_FILE "built-in"
#define RULES_HASH_LENGTH 16

enum damage {
	DAMAGE_NOT_LISTED, /* a source that has not answered yet, which is no error */
	DAMAGE_UNREADABLE,
	DAMAGE_INVALID,
	DAMAGE_SOME_RULES, /* they clash with other rules; the rest of the file is in force */
};

/* A file, or a whole source, with rules that are not in force and have no last good version. */
struct broken_file {
	char *path;
	enum damage damage;
	char *error; /* the first */
	usec_t since;
	bool is_secondary; /* see struct rule_listing */
	bool is_whole_source;

	/* What can still be made out of the rules that are missing. */
	struct strv names;
	struct strv words; /* sorted: whatever might be a key, or a part of one */
	bool has_requirement;
};

/* A file whose rules are in force. */
struct good_file {
	char *path;
	struct strv skipped;
	VECTOR(size_t) required; /* its own required rules, and those that it names */
};

struct ruleset {
	VECTOR(struct rule) rules; /* native ones by name, then imported ones as they run */
	struct claims claims;
	struct strmap skipped;
	struct strmap required;		   /* requiredRules: from a name to where it was written */
	VECTOR(struct broken_file) broken; /* sorted by path */
	VECTOR(struct good_file) files;	   /* sorted by path */
	bool incomplete; /* some file could not be read at all, so its keys are not known */
	char hash[RULES_HASH_LENGTH + 1]; /* of the texts in force, wherever they came from */
};

/* Fills in the claims. Call it again after the rules have changed. */
void ruleset_index(struct ruleset *ruleset);
const struct rule *ruleset_find(const struct ruleset *ruleset, const char *name);
/* Adds the keys that `old` publishes and `ruleset` does not. */
void ruleset_dropped_keys(const struct ruleset *ruleset, const struct ruleset *old,
			  struct strv *keys);

void ruleset_clear(struct ruleset *ruleset);
