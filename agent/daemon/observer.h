/*
 * Keeps facts and verdicts current: it joins the prober to the damper, and both to the kernel's
 * events and to timers. Without observer_listen() it reads only when it is given rules.
 */
#pragma once

#include "base/log.h"
#include "decide/damping.h"
#include "probes/prober.h"

struct observer {
	struct prober prober;
	struct damper damper; /* set its grace and hold_down */

	void (*on_change)(void *data);
	void *data;
	usec_t resync_interval;
	usec_t first_look_ends; /* until then, on_change waits for the first reads */
	struct polls polls;
	struct udev_monitor *monitor;
	struct event *uevents, *evaluate, *poll, *resync, *advance;
	struct log_limit overflow_log, unknown_log;
};

/* It borrows all three, and must not move. */
void observer_init(struct observer *observer, const char *host_root, struct event_base *loop,
		   struct workers *workers);

/* Call it before the first rules. on_change comes whenever a standing may have changed. */
int observer_listen(struct observer *observer, usec_t resync_interval,
		    void (*on_change)(void *data), void *data);

/*
 * Starts to read what the rules need, with no call to on_change. Until its facts are there, a rule
 * stands as it did, and a new one holds its outputs. The previous ruleset must still be alive.
 */
void observer_set_rules(struct observer *observer, const struct ruleset *ruleset);

/* The facts stay, but nothing more is read unless it is asked for. */
void observer_stop_listening(struct observer *observer);

/* For one-shot commands: runs the loop until each read has ended or is late, and evaluates. */
void observer_finish(struct observer *observer);

/* Whether the first reads are over, or have taken so long that the rest should not wait. */
bool observer_has_looked(const struct observer *observer);

/* Adds the latches that the Node remembered, and evaluates at once, with no call to on_change. */
void observer_recall(struct observer *observer, const struct strmap *latches);

/* Adds what the rules need. The wants borrow from them. */
void wants_add_ruleset(struct wants *wants, const struct ruleset *ruleset);

void observer_clear(struct observer *observer);
