/* The simulation's world: a kernel, the damper and reconciler, a server and a fake clock. */
#pragma once

#include "tests/unit/server.h"

#define WORLD_GRACE (5 * SEC)

/* Each has a rule of its name. */
enum driver {
	DRIVER_A,
	DRIVER_B,
	DRIVER_C,
	DRIVER_COUNT,
};

struct history {
	usec_t left_at, unknown_since;
	bool was_excused; /* when it became unknown */
};

struct world {
	usec_t now;
	usec_t latency; /* the most that one leg of a request, or a watch event, takes */

	struct facts facts;
	struct history histories[DRIVER_COUNT];
	bool has_rule_b; /* a reload can delete it */
	bool wrote_b;	 /* the agent put b's label there, and no one has interfered since */

	struct damper damper;
	struct reconciler reconciler;
	struct stored base; /* what the write in flight was made against */
	struct reply reply;
	usec_t damper_at, wake_at, serve_at, reply_at, watch_at, quiet_until;
	unsigned requests;

	struct server server;
};

/* oracle.c: what must be true, worked out from the world alone. */

/* Whether the kernel has given the agent a reason not to show the driver as ready. */
bool is_excused(const struct world *world, enum driver driver);
/* Fails the test if nothing in the world calls for the change. */
void expect_justified(const struct world *world, const struct change *change);
/* The first thing about the stored Node that is not as it should end up, or NULL. */
const char *find_drift(const struct world *world);
