/*
 * Decides which rules are in force, given the texts of all sources and what was in force before.
 * A file that breaks keeps its last good rules, and they outrank a newcomer's.
 */
#pragma once

#include "base/file.h"
#include "rules/disk.h"
#include "rules/ruleset.h"

struct rule_file {
	char *path;
	bool is_secondary;
	char *error; /* the first, or NULL */
	/* The last text that parsed is in force, even if the file has broken since. */
	bool has_text;
	struct buffer text;
	/* The last that also merged without an error fills in for the rules that now clash. */
	bool has_good_text;
	struct buffer good_text;
};

struct catalogue {
	struct ruleset ruleset;
	VECTOR(struct rule_file) files; /* sorted by path */
	struct strmap incumbents;	/* from a rule's name to the file that has it */
	struct strv errors, warnings;
};

/* All of it is borrowed, for the call alone. */
struct catalogue_input {
	bool builtin;
	const struct rule_listing *listings;
	size_t listing_count;
	const struct catalogue *previous; /* or NULL */
	usec_t now;			  /* when a file that is newly broken broke */
};

/* Never NULL; look at `errors`. */
struct catalogue *catalogue_build(const struct catalogue_input *input);
/* The same from files on disk, which it reads in this process. */
struct catalogue *catalogue_load(const struct rule_sources *sources,
				 const struct catalogue *previous);

/* Whether some source has not answered yet. */
bool catalogue_is_waiting(const struct catalogue *catalogue);
/* False while a source cannot be listed, or rules from one that is not secondary are missing. */
bool catalogue_is_complete(const struct catalogue *catalogue);
void catalogue_log_problems(const struct catalogue *catalogue);
void catalogue_freep(struct catalogue **slot);
