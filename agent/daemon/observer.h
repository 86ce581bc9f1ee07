/*
 * Keeps facts and verdicts current: it joins the probes to the damper, and both to the kernel's
 * events and to timers. Without observer_listen() it reads only when it is given rules.
 */
#pragma once

#include "base/log.h"
#include "base/loop.h"
#include "decide/damping.h"
#include "probes/prober.h"

struct observer {
	struct prober prober;
	struct damper damper; /* set its grace and hold_down */

	void (*on_change)(void *data);
	void *data;
	usec_t resync_interval;
	usec_t settle_delay;
	unsigned polled; /* enum fact_kind */
	struct udev_monitor *monitor;
	struct dirwatch paths;
	int mounts_fd;
	struct event *uevents, *path_events, *mount_events;
	struct event *poll, *settle, *resync, *advance;
	struct log_limit overflow_log, unknown_log;
};

/* The root is borrowed. */
void observer_init(struct observer *observer, const char *host_root);

/* Call it before the first rules. on_change comes whenever a standing may have changed. */
int observer_listen(struct observer *observer, struct event_base *loop, usec_t resync_interval,
		    void (*on_change)(void *data), void *data);

/* Scans and evaluates, with no call to on_change. The previous ruleset must still be alive. */
void observer_set_rules(struct observer *observer, const struct ruleset *ruleset);

void observer_clear(struct observer *observer);
