/* The last step of a goal: what the required rules mean for the condition, and for its taint. */
#pragma once

#include "decide/goal.h"

#define REASON_READY "DriversReady"
#define REASON_MISSING "DriversMissing"
#define REASON_UNKNOWN "DriversUnknown"
#define REASON_NONE_REQUIRED "NoDriversRequired"
#define REASON_BROKEN "RulesBroken"
/* Written by `prune --stale`, and never kept by a running agent. */
#define REASON_AGENT_STALE "AgentStale"

/* The condition's message ends with this, a number of seconds and "s)" if a beat is promised. */
#define HEARTBEAT_PROMISE " (heartbeat every "

/* Sets goal->condition, and adds the taints to goal->outputs. The goal must have a Node. */
void readiness_judge(struct goal *goal);
