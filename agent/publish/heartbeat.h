/*
 * An agent's heartbeat, as others read it from the Node's DriversReady condition.
 *
 * Every condition has a lastHeartbeatTime, so an old one proves nothing. An agent with --heartbeat
 * therefore ends the condition's message with a promise. Any agent that makes none, 0.1.0
 * included, rewrites the message as it starts, so a promise never outlives a living agent's flag.
 */
#pragma once

#include "base/duration.h"
#include "base/json.h"

enum heartbeat_kind {
	HEARTBEAT_NONE,
	HEARTBEAT_PROMISED,
	HEARTBEAT_EXPIRED, /* `prune --stale` has withdrawn the Node's labels */
};

struct heartbeat {
	enum heartbeat_kind kind;
	time_t interval; /* if it is promised */
	time_t last;	 /* by the agent's clock */
};

/* After an outage, an agent whose beat is overdue reaches the server within this many seconds. */
#define HEARTBEAT_RECOVERY 15

struct heartbeat heartbeat_of(json_object *node);

/* Whether beats are promised, and the last one is more than `age` seconds old. */
bool heartbeat_is_older(const struct heartbeat *heartbeat, time_t age, time_t now);

/* Adds what makes the condition Unknown to a strategic merge patch of the Node's status. */
void heartbeat_write_expiry(json_object *patch, const struct heartbeat *heartbeat, time_t now);
