/* How a Node differs from a goal, one difference at a time. A change owns its strings. */
#pragma once

#include "decide/goal.h"

enum topic {
	TOPIC_OUTPUT,
	TOPIC_OWNED_LIST, /* driverlabel/owned-labels, when no label has to change with it */
	TOPIC_CONDITION,
};

struct change {
	char *id; /* such as "label KEY": unique, and fit for a message */
	enum topic topic;
	enum output_kind kind; /* of an output */
	char *key;
	char *value; /* NULL removes */
	char *old;

	/* Filled in when the change joins a patch. */
	char *rule;
	char *cause;
	enum rule_state state; /* of that rule */
	bool repair;	       /* someone else undid it */
	bool contested;	       /* and keeps doing so */
	bool landed;	       /* the server's reply shows it */
};

/* Outputs come first, sorted by kind and then by key. */
struct changes {
	struct change *items;
	size_t count;
};

/* Everything that differs, but for the notes (see patch.h). The goal must have a Node. */
struct changes changes_find(const struct goal *goal);
/* The change of this output, or NULL. */
const struct change *changes_get(const struct changes *changes, enum output_kind kind,
				 const char *key);
void changes_clear(struct changes *changes);

/* The condition as a change, whether or not it differs. */
struct change change_of_condition(const struct goal *goal);

enum node_part change_part(const struct change *change);
bool change_is_of(const struct change *change, enum output_kind kind);
/* Whether it takes away something that attracts pods. Lifting a taint does the opposite. */
bool change_is_removal(const struct change *change);
/* "label KEY=VALUE added", say. The caller frees it. */
char *change_describe(const struct change *change);
