/*
 * The Node's driverlabel/status annotation: what an agent says of itself and of its rules, as
 * data and as text. docs/fleet.md describes the text. A status owns all that it holds.
 */
#pragma once

#include "decide/goal.h"

#define STATUS_FORMAT 1
#define STATUS_MAX_SIZE ((size_t)4096)
/* No more rules than this can fit with their causes, so further ones need no explaining. */
#define STATUS_MAX_CAUSES 64

/* Short hashes of names, for when it is enough to recognise a name that one already has. */
struct tags {
	struct buffer digits;
};

void tags_add(struct tags *tags, const char *name);
bool tags_have(const struct tags *tags, const char *name);

struct rule_status {
	char *name;
	enum rule_state state;
	time_t since;
	char *cause;   /* NULL if it is ready or skipped */
	char *version; /* of its driver, or NULL */
	bool required, dry_run;

	/* With --staged-rules, what the next agent needs in order to tell that the rule changed. */
	char *digest;
	struct tags labels;
};

struct broken_status {
	char *file;
	char *error;
};

enum loss_kind {
	LOSS_LABEL,
	LOSS_ADMISSION, /* the rule is required and not ready, so the Node is tainted */
};

/* What a changed rule has cost the Node. See publish/staging.h. */
struct loss {
	enum loss_kind kind;
	char *rule;
	char *digest;	   /* of the rule as it is now */
	char *was;	   /* of the rule before the loss; NULL if that is not known */
	char *key, *value; /* of the label */
};

struct losses {
	struct loss *items;
	size_t count;
};

struct status {
	char *agent; /* its version */
	char *hash;  /* of its rules */
	char *boot;  /* the start of the boot ID, or NULL */
	VECTOR(struct broken_status) broken;
	struct losses losses;
	VECTOR(struct rule_status) rules; /* sorted by name */
	struct tags unlisted;		  /* rules that the agent has, and that are left out */

	/* What did not fit. Writing counts these, and reading fills them in. */
	size_t omitted_ready, omitted_other, omitted_broken;
	bool omitted_unlisted;
};

/* At most STATUS_MAX_SIZE bytes: it shortens and omits what matters least. The caller frees it. */
char *status_format(const struct status *status);
/* False, with the status left empty, unless the text is a status in the known format. */
bool status_parse(const char *text, struct status *status);

/* The cause with a # for each figure, so that causes can be compared. The caller frees it. */
char *cause_without_figures(const char *cause);
/* Whether a cause that was read, and may have been shortened, still describes this one. */
bool cause_still_holds(const char *shown, const char *cause);

/* What was lost, and how to accept that. The caller frees it. */
char *loss_describe(const struct loss *loss);
/* The same for the first loss of each rule, as far as one line can hold. */
char *losses_describe(const struct losses *losses);
void loss_copy(struct loss *to, const struct loss *from);
void loss_clear(struct loss *loss);
void losses_clear(struct losses *losses);
void status_clear(struct status *status);
