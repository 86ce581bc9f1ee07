/* A copy of a query's objects that is kept current: a list, then a watch, and again after a gap. */
#pragma once

#include "kube/listing.h"
#include "kube/watch.h"

struct mirrored {
	char *name;
	json_object *object;
};

struct mirrored_set {
	struct mirrored *items; /* sorted by name */
	size_t count;
};

/* Start it zeroed, but for the settings. Names must be unique, so query a single namespace. */
struct mirror {
	/* Settings. */
	struct query query;
	/* After each event and each list, failed or not. It must not clear the mirror. */
	void (*on_change)(void *data);
	void *data;

	/* Results. The objects are those of the last whole list, with the events since. */
	struct mirrored_set objects;
	bool loaded; /* a list has succeeded */
	char *error; /* why the last list failed; NULL after one that did not */

	struct client *client;
	struct mirrored_set arriving;
	struct listing listing;
	struct watch watch;
	struct event *retry;
	unsigned failures; /* in a row */
	uint64_t seed;
};

/* The client's credentials must be loaded. The mirror uses one connection. */
void mirror_start(struct mirror *mirror, struct client *client);
/* Before the client is cleared. It may never have been started. */
void mirror_clear(struct mirror *mirror);
