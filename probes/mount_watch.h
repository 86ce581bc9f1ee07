/*
 * Tells of changes to the mounts: of the first at once, and then at most twice a second. On a busy
 * node pods mount and unmount all the time, and the agent sleeps through most of that.
 */
#pragma once

#include "base/loop.h"
#include "base/strmap.h"
#include "base/text.h"

struct mount_watch {
	/* Gets the mount points that differ from the last call. A mount may have come and gone. */
	void (*on_change)(void *data, const struct strv *points);
	void *data;

	int mountinfo, changes;
	bool is_behind;
	struct strmap table; /* as it was at the last call */
	struct event *listener, *pause;
};

/* Set the first two fields before. It must not move. */
void mount_watch_start(struct mount_watch *watch, struct event_base *loop);
/* Whether there has been a change of which it has yet to tell. */
bool mount_watch_is_behind(struct mount_watch *watch);
void mount_watch_clear(struct mount_watch *watch);
