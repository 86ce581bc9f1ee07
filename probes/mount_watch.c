#include "probes/mount_watch.h"

#include <fcntl.h>
#include <poll.h>

#include "base/file.h"
#include "probes/mounts.h"

#define PAUSE (500 * MSEC)

static void add_missing(const struct strmap *from, const struct strmap *other, struct strv *points)
{
	FOREACH(mount, *from)
		if (!strmap_has(other, mount->key))
			strv_take(points, mounts_point_of(mount->key));
}

static void pause_and_tell(struct mount_watch *watch)
{
	CLEANUP(strmap_clear) struct strmap before = watch->table;
	CLEANUP(strv_clear) struct strv points = {};

	event_del(watch->listener);
	timer_set_in(watch->pause, PAUSE);
	watch->is_behind = false;
	watch->table = mounts_read_table();
	add_missing(&before, &watch->table, &points);
	add_missing(&watch->table, &before, &points);
	watch->on_change(watch->data, &points);
}

bool mount_watch_is_behind(struct mount_watch *watch)
{
	struct pollfd changes = { watch->changes, POLLPRI };

	watch->is_behind |= poll(&changes, 1, 0) > 0;
	return watch->is_behind;
}

/* The file is always readable. Each change is an edge, and so is starting to listen. */
static void on_edge(int fd, short what, void *data)
{
	if (mount_watch_is_behind(data))
		pause_and_tell(data);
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
	watch->table = mounts_read_table();
	watch->listener = listener_new(loop, watch->mountinfo, EV_READ | EV_ET, on_edge, watch);
	watch->pause = timer_new(loop, on_pause_over, watch);
}

void mount_watch_clear(struct mount_watch *watch)
{
	event_clear(&watch->listener);
	event_clear(&watch->pause);
	closep(&watch->mountinfo);
	closep(&watch->changes);
	strmap_clear(&watch->table);
}
