/* What the daemon says of itself: its status annotation, and whether it holds up a rollout. */
#pragma once

#include "daemon/daemon.h"
#include "publish/status_keeper.h"

/* Start it zeroed, but for the settings. */
struct self_report {
	const struct daemon_settings *settings;

	struct status_keeper keeper;
	struct staging staging;
	char *holdup; /* why a changed rule keeps the agent from being ready, or NULL */
};

/* The Node writer's `describe`. It logs when a holdup begins or ends. */
char *self_report_describe(struct self_report *report, const struct goal *goal,
			   const struct catalogue *catalogue);
void self_report_clear(struct self_report *report);
