/*
 * The rules of all files while they are being merged, and the checks between them. A check
 * rejects single rules and never a file, and the order of the files' names never decides which.
 */
#pragma once

#include "rules/reader.h"

/* Of two rules that cannot both be in force, the more senior stays. Of equals, neither. */
enum seniority {
	SENIORITY_FALLBACK, /* from a file's last good version, to fill a gap */
	SENIORITY_NEW,
	SENIORITY_INCUMBENT, /* its file had a rule of this name in force before */
	SENIORITY_UNCHANGED,
};

/* A file that parsed. */
struct contributor {
	const char *path;
	bool is_secondary;
	bool is_unchanged; /* since it was last merged without an error */
	char *error;	   /* the first that a check found */
	struct strmap skipped, required;
	struct strmap required_before; /* in its last good version */
	bool has_fallback;
};

struct candidate {
	struct contributor *file; /* NULL for a built-in rule */
	enum seniority seniority;
	bool is_rejected;
};

struct candidates {
	struct ruleset pool;		   /* its rules, and the files that are broken as a whole */
	VECTOR(struct candidate) standing; /* one for each rule of the pool */
	struct strv *errors;
};

/* Each native rule's name may be defined once, not counting the built-in rules. */
void candidates_check_names(struct candidates *candidates);
/* No selector may read a key that a rule publishes. */
void candidates_check_selectors(struct candidates *candidates);
/* `needs` may name only rules that exist, or may exist, and may form no cycle. */
void candidates_check_needs(struct candidates *candidates);

/* Records an error against the file. Takes the text. */
void candidates_blame(struct candidates *candidates, struct contributor *file, char *error);
/* The file that is broken as a whole and may have a rule of this name, or NULL. */
struct broken_file *candidates_find_broken(const struct candidates *candidates, const char *name);
