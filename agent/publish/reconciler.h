/*
 * Decides the next request that brings the Node closer to a goal, one request at a time. It is a
 * state machine over replies and the times passed in, so the daemon, the one-shot commands and
 * the simulation in the tests all run the same decisions. It starts zeroed.
 */
#pragma once

#include "publish/retries.h"

enum step {
	STEP_WAIT,
	STEP_READ,  /* fetch the Node */
	STEP_WRITE, /* send reconciler->patch, against reconciler->node */
};

enum reply_kind {
	REPLY_OK,
	REPLY_NOT_FOUND,
	REPLY_CONFLICT,
	REPLY_REFUSED, /* the server understood, and said no */
	REPLY_FAILED,  /* a write may or may not have happened */
};

struct reply {
	enum reply_kind kind;
	struct node *node; /* with REPLY_OK; the reconciler takes it */
	usec_t retry_after;
};

struct reconciler {
	struct node *node; /* NULL until read, and while it does not exist */
	uint64_t version;  /* the newest seen, which outlives a deletion */
	bool stale;	   /* read the Node again before trusting it */
	bool matches;	   /* as of the last decision: nothing differs from the goal */
	bool blocked; /* as of the last decision: all that differs was refused, or has no room */

	enum step in_flight;
	struct patch patch;
	bool patch_in_doubt; /* its reply was lost */
	bool list_in_doubt;  /* so was that of a write to the owned keys, since the Node was read */
	uint64_t sent_version;
	usec_t sent_at;

	struct retries retries; /* set its seed */
	unsigned failures, conflicts;
	usec_t not_before, throttled_until;
	bool after_failed_write; /* the last failure was that of a write to this part */
	enum node_part failed_part;
	usec_t condition_written_at;
};

/*
 * The goal must be built from reconciler->node, and is ignored without one. With STEP_WAIT, *wake
 * is when to ask again if nothing else happens.
 */
enum step reconciler_next(struct reconciler *reconciler, const struct goal *goal, usec_t now,
			  usec_t *wake);

/* Ends the request in flight. Returns a patch whose `landed` marks are now known, or NULL. */
const struct patch *reconciler_done(struct reconciler *reconciler, struct reply reply, usec_t now);

/* A watch event. Takes the node. */
void reconciler_observe(struct reconciler *reconciler, struct node *node, bool deleted);

bool reconciler_in_sync(const struct reconciler *reconciler);
void reconciler_clear(struct reconciler *reconciler);
