/*
 * Follows one path of --rules, and reads it again once a change looks complete. Whatever touches
 * the file system, the setting of watches included, runs in a helper, so a hung mount holds up
 * nothing else. It must not move once it has started.
 */
#pragma once

#include "base/dirwatch.h"
#include "base/worker.h"
#include "rules/listing.h"

struct rule_path {
	const char *path;
	bool is_optional;
	struct workers *workers;
	/* Takes the listing. It is forced if rule_path_force() asked for it. */
	void (*on_listing)(void *data, struct rule_listing *listing, bool is_forced);
	void *data;

	struct dirwatch watch;
	bool is_blind; /* some directory could not be watched */
	struct event *changes, *timer;
	usec_t first_change; /* since the last read */
	struct job *job;
	bool is_forced;
};

/* Set the first five members before this; they are borrowed. It begins the first read. */
void rule_path_start(struct rule_path *source, struct event_base *loop);
/* Reads the files as they are, with no waiting. */
void rule_path_force(struct rule_path *source);
/* Reads them again at this time, or when a change calls for it. */
void rule_path_read_at(struct rule_path *source, usec_t when);
void rule_path_clear(struct rule_path *source);
