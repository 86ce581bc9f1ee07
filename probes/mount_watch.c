#include "probes/mount_watch.h"

#include <fcntl.h>
#include <poll.h>

#include "base/file.h"

#define PAUSE (500 * MSEC)

static void pause_and_tell(struct mount_watch *watch)
{
	event_del(watch->listener);
	timer_set_in(watch->pause, PAUSE);
	watch->on_change(watch->data);
}

/* The file is always readable. Each change is an edge, and so is starting to listen. */
static void on_edge(int fd, short what, void *data)
{
	struct mount_watch *watch = data;
	struct pollfd changes = { watch->changes, POLLPRI };

	if (poll(&changes, 1, 0) > 0)
		pause_and_tell(watch);
}

static void on_pause_over(int fd, short what, void *data)
{
	struct mount_watch *watch = data;

	event_add(watch->listener, NULL);
}

void mount_watch_start(struct mount_watch *watch, struct event_base *loop)
{
	/* Twice, since the loop's own look at the first takes away the sign of a change. */
	watch->mountinfo = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
	watch->changes = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
	if (watch->mountinfo < 0)
		return;
	watch->listener = listener_new(loop, watch->mountinfo, EV_READ | EV_ET, on_edge, watch);
	watch->pause = timer_new(loop, on_pause_over, watch);
}

void mount_watch_clear(struct mount_watch *watch)
{
	event_clear(&watch->listener);
	event_clear(&watch->pause);
	closep(&watch->mountinfo);
	closep(&watch->changes);
}
