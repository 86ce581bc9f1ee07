/* Finds rule files on disk and loads them. A file that breaks keeps its last good rules. */
#pragma once

#include "base/file.h"
#include "rules/ruleset.h"

/* What a rule file in a directory is called. It ends with NULL. */
extern const char *const rule_file_patterns[];

struct rule_sources {
	struct strv paths; /* files and directories */
	bool optional;	   /* they are only the default, and need not exist */
	bool builtin;
};

struct rule_file {
	char *path;
	size_t source; /* the index of the path that led to it */
	struct buffer text;
	int error;
	bool accepted; /* `text` is in force, even if the file has broken since */
};

struct catalogue {
	struct ruleset ruleset;
	VECTOR(struct rule_file) files; /* sorted by path */
	struct strv errors, warnings;
};

/* Never NULL; look at `errors`. `previous` may be NULL, and is not kept. */
struct catalogue *catalogue_load(const struct rule_sources *sources,
				 const struct catalogue *previous);
/* Whether both have the same texts in force and the same errors. */
bool catalogue_equal(const struct catalogue *a, const struct catalogue *b);
void catalogue_log_problems(const struct catalogue *catalogue);
void catalogue_freep(struct catalogue **slot);
