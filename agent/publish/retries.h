/*
 * What became of earlier attempts at each change: which ones the server refuses, and which ones
 * another controller keeps undoing. A history is about one value of one key. When the goal for
 * the key changes it starts afresh, so nothing that went before can delay a removal.
 */
#pragma once

#include "publish/patch.h"

enum attempt_state {
	ATTEMPT_FRESH,
	ATTEMPT_TRIED,
	ATTEMPT_REFUSED,
	ATTEMPT_LANDED,
};

struct attempt {
	char *key;
	char *value;
	enum attempt_state state;
	bool pending;
	size_t batch_limit; /* after a failed batch: how many changes may go with it; 0 for any */
	bool undone;	    /* it landed before, and someone undid it */
	unsigned reverts;   /* how often in quick succession */
	unsigned refusals;
	usec_t landed_at, refused_since, not_before;
};

struct retries {
	VECTOR(struct attempt) attempts; /* sorted by key */
	usec_t next_refused_retry;
	uint64_t seed;
};

/* Gives each change an attempt, notices reverts, and forgets what no longer matters. */
void retries_update(struct retries *retries, const struct changes *changes, const struct node *node,
		    usec_t now);

struct attempt *retries_find(const struct retries *retries, const struct change *change);
usec_t retries_due(const struct retries *retries, const struct attempt *attempt);

void retries_sent(struct retries *retries, struct patch *patch, usec_t now);
/* The server took the patch, and patch_verify() has said which changes its reply shows. */
void retries_answered(struct retries *retries, const struct patch *patch, usec_t now);
/* A batch is split to find the change at fault; a change on its own waits. */
void retries_refused(struct retries *retries, const struct patch *patch, usec_t now);
/* The fault may be an addition's, so the removals go by themselves next time. */
void retries_failed(struct retries *retries, const struct patch *patch);

void retries_clear(struct retries *retries);
