/* Keeps the catalogue in step with its sources: the paths of --rules, and any that is handed in. */
#pragma once

#include "daemon/last_good.h"
#include "daemon/rule_path.h"
#include "decide/state.h"

struct followed_path {
	struct rule_path source;
	struct reloader *reloader; /* NULL if the path is not followed */

	/* A change that takes keys or files away waits to be read a second time. */
	char *doubted_losses;
	usec_t first_doubt, last_doubt;
};

struct reloader {
	const struct rule_sources *sources;
	struct workers *workers;
	/* `catalogue` is new; the ruleset before it lives until this returns. */
	void (*on_rules)(void *data);
	void *data;

	struct catalogue *catalogue; /* NULL until each path has been read once, or is late */
	bool is_recalling;	     /* it is new only because of reloader_recall() */
	VECTOR(struct rule_listing) listings;
	struct followed_path *paths;
	struct last_good last_good;
	struct catalogue *restored; /* from an earlier run, until there is a catalogue */
};

/* Set the first four members before this; they are borrowed. It may call on_rules. */
void reloader_start(struct reloader *reloader, struct event_base *loop);
/* Takes the files as they are, with no waiting. */
void reloader_reload(struct reloader *reloader);

/*
 * Takes the listing of another source, in place of any of its name, and applies it at once. To
 * keep that source's labels across a restart, hand in a pending one before reloader_start().
 */
void reloader_set_listing(struct reloader *reloader, struct rule_listing *listing);

/* The Node remembers which file each rule came from, which may settle a repeated name. */
void reloader_recall(struct reloader *reloader, const struct state *state);

void reloader_clear(struct reloader *reloader);
