/* Follows a query's objects, and says when it may have missed something. */
#pragma once

#include "kube/client.h"
#include "kube/query.h"
#include "kube/stream.h"

struct watch {
	struct query query;
	struct stream stream;
	void (*on_gap)(void *data); /* read again, then call watch_from() or watch_expect() */
	/*
	 * A watch is served from a cache, which stays stale without a sign when etcd is restored
	 * under a running server. So on_gap also comes this long after the last answer; 0 for
	 * never.
	 */
	usec_t recheck_interval;

	struct channel *channel;
	struct event *silence, *resume, *recheck;
	bool running;
	usec_t started_at, heard_at;
	uint64_t latest;   /* the version in the last answer */
	uint64_t expected; /* the one that the watch must show next, by this time */
	usec_t expected_by;
	unsigned failures;
	uint64_t seed;
	char *error;
	int err;
	struct log_limit log;
};

/* Set `query`, `on_gap`, `recheck_interval` and the first two members of `stream` before this. */
void watch_init(struct watch *watch, struct client *client);

/* Starts the watch where a list ended. */
void watch_from(struct watch *watch, uint64_t version);

/*
 * For a query that names one object, which needs no list. Call it after each answer about the
 * object, with its version, or with 0 if it does not exist. It starts the watch if need be. A watch
 * that does not soon show that version has gone silent.
 */
void watch_expect(struct watch *watch, uint64_t version);

void watch_clear(struct watch *watch);
