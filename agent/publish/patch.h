/* How a Node differs from a goal, and one write that settles some of it. Both own their data. */
#pragma once

#include "decide/goal.h"

/* In the order in which they are written. Labels and the annotation can share a write. */
enum target {
	TARGET_LABEL,
	TARGET_ANNOTATION,
	TARGET_TAINT,
	TARGET_CONDITION,
};

struct change {
	char *key; /* a label's key; for the other targets, a name that no label can have */
	enum target target;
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

struct changes {
	struct change *items;
	size_t count;
};

struct patch {
	struct changes changes; /* labels in key order, or one change of another target */
	char *owned;		/* the annotation afterwards, or NULL for none */
	struct condition condition;
	bool unconditional; /* apply it even if the Node has changed since we read it */
};

/* Everything that differs. The annotation is listed as it would be with no label changed. */
struct changes changes_find(const struct goal *goal, const struct node *node);
/* The condition as a change, whether or not it differs. */
struct change change_of_condition(const struct goal *goal, const struct node *node);
bool change_is_removal(const struct change *change);
/* "label KEY=VALUE added", say. The caller frees it. */
char *change_describe(const struct change *change);
void changes_clear(struct changes *changes);

/* Moves the change into the patch. */
struct change *patch_add(struct patch *patch, struct change *change, const struct goal *goal);
/* Call it after the last change. Unless it adopts, the annotation can only lose keys. */
void patch_finish(struct patch *patch, const struct goal *goal, const struct node *node,
		  bool adopt);
enum target patch_target(const struct patch *patch);
/* Sets `landed` on each change from what the Node shows. */
void patch_verify(struct patch *patch, const struct node *node);
void patch_clear(struct patch *patch);
