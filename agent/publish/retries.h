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
	char *id; /* the change's */
	char *value;
	enum attempt_state state;
	bool pending; /* the Node still differs */

	/* It was in a write that went wrong, so it shares one only with others that were. */
	bool is_suspect;
	size_t batch_size; /* of a suspect: the most changes that its write may have */
	usec_t failed_at;  /* when its write last got no answer or a 5xx; 0 if it never has */

	bool undone;	  /* it landed before, and someone undid it */
	unsigned reverts; /* how often in quick succession */
	unsigned refusals;
	usec_t landed_at, refused_since, not_before;
};

/* A note's text changes with every label, so its history is about the annotation itself. */
struct note_history {
	bool is_suspect; /* it rides in no write until it has landed in one of its own */
	unsigned refusals;
	usec_t refused_since, not_before;
	usec_t debt; /* each write of its own pushes this time further ahead */
};

struct retries {
	VECTOR(struct attempt) attempts; /* sorted by id */
	struct note_history notes[NOTE_COUNT];
	usec_t next_refused_retry;
	uint64_t seed;
};

/* Gives each change an attempt, notices reverts, and forgets what no longer matters. */
void retries_update(struct retries *retries, const struct changes *changes, usec_t now);

struct attempt *retries_find(const struct retries *retries, const struct change *change);
usec_t retries_due(const struct retries *retries, const struct attempt *attempt);
/* When the note may have a write of its own. */
usec_t retries_note_due(const struct retries *retries, enum note note);

void retries_sent(struct retries *retries, struct patch *patch, usec_t now);
/* The server took the patch, and patch_verify() has said which changes its reply shows. */
void retries_answered(struct retries *retries, const struct patch *patch, usec_t now);
/* The notes are blamed first. Then a batch is split to find the change at fault, which waits. */
void retries_refused(struct retries *retries, const struct patch *patch, usec_t now);
/* The fault may be an addition's, so the removals go by themselves next time. */
void retries_failed(struct retries *retries, const struct patch *patch, usec_t now);

void retries_clear(struct retries *retries);
