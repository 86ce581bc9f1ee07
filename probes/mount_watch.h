/*
 * Tells of changes to the mounts: of the first at once, and then at most twice a second. On a busy
 * node pods mount and unmount all the time, and the agent sleeps through most of that.
 */
#pragma once

#include "base/loop.h"

struct mount_watch {
	void (*on_change)(void *data);
	void *data;
	int mountinfo, changes;
	struct event *listener, *pause;
};

/* Set the first two fields before. It must not move. */
void mount_watch_start(struct mount_watch *watch, struct event_base *loop);
void mount_watch_clear(struct mount_watch *watch);
