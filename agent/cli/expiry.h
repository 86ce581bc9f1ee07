/*
 * The decisions of `prune --stale`: which Nodes have a dead agent, whether they are too many to
 * believe, and the write that withdraws a Node's labels. It does no I/O, and is given the time.
 */
#pragma once

#include "cli/fleet.h"

/* --max-stale. */
struct stale_limit {
	size_t number;
	bool is_percentage;
};

bool stale_limit_parse(const char *text, struct stale_limit *limit);
/* A percentage above zero allows at least one Node. */
size_t stale_limit_of(struct stale_limit limit, size_t fleet);

struct suspect {
	char *name;
	time_t last_beat;
};

struct suspects {
	struct suspect *items; /* sorted by name */
	size_t count;
};

/* Start it zeroed, but for `age`. It owns its lists. */
struct expiry {
	time_t age; /* --stale */

	struct suspects suspects; /* their heartbeats look old */
	time_t watch_time;	  /* within this, each suspect that lives beats again */
	size_t too_slow;	  /* agents whose interval is longer than `age` */

	struct suspects dead; /* suspects that did not beat */
	size_t beating;	      /* Nodes with a promised heartbeat, dead or alive */
};

/* The fleet_visit_fn of the first look, and of the one after `watch_time`. */
void expiry_suspect(void *data, const struct fleet_node *node, time_t now);
void expiry_confirm(void *data, const struct fleet_node *node, time_t now);
bool suspect_is_silent(const struct suspect *suspect, const struct fleet_node *node);

/*
 * A strategic merge patch for the Node's status, which holds only if the Node is unchanged. It
 * adds the keys of the labels that it removes to `removed`. The caller frees it.
 */
char *expiry_patch(const struct fleet_node *node, time_t now, struct strv *removed);

void expiry_clear(struct expiry *expiry);

/* The command itself. */
enum exit_code prune_stale(const struct options *options);
