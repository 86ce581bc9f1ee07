/* What a change of rules would do to the labels of recorded machines. A list owns all it holds. */
#pragma once

#include "rules/ruleset.h"

enum change_kind {
	CHANGE_LOST,
	CHANGE_REPLACED,  /* another value, which is a loss to whoever selects on the old one */
	CHANGE_UNCERTAIN, /* it may be lost, but the recording cannot tell */
	CHANGE_GAINED,
};

#define CHANGE_KINDS (CHANGE_GAINED + 1)

struct change {
	enum change_kind kind;
	char *key;
	char *before, *after; /* NULL where there is no label, or no telling */
	char *cause;
};

struct machine {
	char *name; /* the file's, without ".json" */
	char *file;
	VECTOR(struct change) changes;
};

struct machines {
	struct machine *items;
	size_t count;
};

struct comparison {
	const struct ruleset *old, *new; /* borrowed, as are the next two */
	struct strv *errors, *warnings;
};

/* The path names a recording, or a directory of them. One that cannot be read is an error. */
void machines_compare(struct machines *machines, const char *path,
		      const struct comparison *comparison);
/* How many machines have a change of this kind. */
size_t machines_with(const struct machines *machines, enum change_kind kind);
/* How many would lose a label, or its value. */
size_t machines_losing(const struct machines *machines);
void machines_clear(struct machines *machines);
