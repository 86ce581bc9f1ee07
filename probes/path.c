/* Paths: reads one again when inotify, or a change of the mounts, says that it may have changed. */
#include <fnmatch.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/file.h"
#include "probes/mount_watch.h"
#include "probes/path_walk.h"
#include "probes/prober.h"

#define MAX_RECENT 256

/* An entry of a watched directory. With no name, it is the watched thing itself. */
struct entry {
	int descriptor;
	char *name;
};

struct entries {
	struct entry *items;
	size_t count;
};

struct watched_path {
	char *pattern;
	struct entries of_walk, of_age;
	bool may_have_seen_a_mount; /* one that could be gone again before the table is next read */
};

struct use {
	int descriptor;
	size_t count;
};

struct watcher {
	struct probe *probe;
	struct event *events;
	struct mount_watch mounts;
	VECTOR(struct watched_path) paths; /* sorted by pattern */
	VECTOR(struct use) uses;	   /* sorted by descriptor */
	/* Events since the first of the reads that are under way, whose watches we do not know yet.
	 */
	struct entries recent;
	bool recent_overflowed;
};

static void entries_clear(struct entries *entries)
{
	FOREACH(entry, *entries)
		free(entry->name);
	free(entries->items);
	*entries = (struct entries){};
}

static int compare_use(const void *descriptor, const void *item)
{
	return *(const int *)descriptor - ((const struct use *)item)->descriptor;
}

static void count_uses(struct watcher *watcher, const struct entries *entries, int step)
{
	FOREACH(entry, *entries) {
		size_t index = VECTOR_SEEK(watcher->uses, &entry->descriptor, compare_use);

		if (index == watcher->uses.count ||
		    watcher->uses.items[index].descriptor != entry->descriptor)
			VECTOR_INSERT(watcher->uses, index)->descriptor = entry->descriptor;
		watcher->uses.items[index].count += step;
		if (watcher->uses.items[index].count)
			continue;
		inotify_rm_watch(watcher->probe->lent, entry->descriptor);
		VECTOR_REMOVE(watcher->uses, index);
	}
}

static void replace_entries(struct watcher *watcher, struct entries *slot, struct entries fresh)
{
	count_uses(watcher, &fresh, 1);
	count_uses(watcher, slot, -1);
	entries_clear(slot);
	*slot = fresh;
}

static bool is_named(const struct entry *entry, const char *name)
{
	return text_equal(entry->name, name) ||
	       (is_glob(entry->name) && fnmatch(entry->name, name, 0) == 0);
}

static bool concerns(const struct entry *event, const struct entries *watched)
{
	FOREACH(entry, *watched) {
		if (entry->descriptor != event->descriptor)
			continue;
		if (!*event->name || !*entry->name || is_named(entry, event->name))
			return true;
	}
	return false;
}

static struct shelf *shelf_of(const struct watcher *watcher)
{
	return prober_shelf(watcher->probe->prober, SET_PATHS);
}

static void read_again(const struct watcher *watcher, const char *pattern)
{
	task_run(&shelf_find(shelf_of(watcher), pattern)->describe);
}

static void forget_recent(struct watcher *watcher)
{
	entries_clear(&watcher->recent);
	watcher->recent_overflowed = false;
}

static void take_event(struct watcher *watcher, const struct inotify_event *raw)
{
	const struct entry event = { raw->wd, raw->len ? (char *)raw->name : "" };
	bool lost_events = raw->mask & IN_Q_OVERFLOW;

	FOREACH(path, watcher->paths)
		if (lost_events || concerns(&event, &path->of_walk) ||
		    concerns(&event, &path->of_age))
			read_again(watcher, path->pattern);
	if (lost_events || watcher->recent.count == MAX_RECENT)
		watcher->recent_overflowed = true;
	else
		*VECTOR_PUSH(watcher->recent) =
			(struct entry){ event.descriptor, xstrdup(event.name) };
}

static void on_events(int fd, short what, void *data)
{
	_Alignas(struct inotify_event) char bytes[4096];
	ssize_t length = read(fd, bytes, sizeof(bytes));

	for (ssize_t at = 0; at < length;) {
		const struct inotify_event *event = (const void *)(bytes + at);

		take_event(data, event);
		at += (ssize_t)(sizeof(*event) + event->len);
	}
}

static bool is_new_watch(const struct entry *entry, const struct entries *known)
{
	FOREACH(other, *known)
		if (other->descriptor == entry->descriptor && text_equal(other->name, entry->name))
			return false;
	return true;
}

/* A watch that the helper has just added may have fired before we learnt whose it is. */
static bool missed_an_event(const struct watcher *watcher, const struct entries *fresh,
			    const struct entries *known)
{
	FOREACH(entry, *fresh) {
		if (!is_new_watch(entry, known))
			continue;
		if (watcher->recent_overflowed)
			return true;
		FOREACH(event, watcher->recent)
			if (concerns(event, &(struct entries){ entry, 1 }))
				return true;
	}
	return false;
}

static void received(struct probe *probe, const char *set, struct instance *instance)
{
	struct watcher *watcher = probe->state;
	struct readings *findings = &instance->readings[PLACE_FINDING];
	struct entries fresh = {};

	if (!watcher)
		return;
	FOREACH(text, *instance_values(instance, PLACE_FINDING, PATH_WATCHES))
		*VECTOR_PUSH(fresh) = (struct entry){ (int)strtol(*text, NULL, 10),
						      xstrdup(strchr(*text, '/') + 1) };
	readings_remove(findings, PATH_WATCHES);

	struct watched_path *path = VECTOR_FIND_OR_ADD(watcher->paths, instance->name);
	struct entries *slot = VECTOR_FIND(*findings, PATH_AGE) ? &path->of_age : &path->of_walk;

	if (missed_an_event(watcher, &fresh, slot))
		read_again(watcher, instance->name);
	replace_entries(watcher, slot, fresh);
	path->may_have_seen_a_mount |= mount_watch_is_behind(&watcher->mounts);
	if (workers_are_idle(probe->prober->workers))
		forget_recent(watcher);
}

static void dropped(struct probe *probe, const char *set, const char *name)
{
	struct watcher *watcher = probe->state;
	struct watched_path *path = watcher ? VECTOR_FIND(watcher->paths, name) : NULL;

	if (!path)
		return;
	replace_entries(watcher, &path->of_walk, (struct entries){});
	replace_entries(watcher, &path->of_age, (struct entries){});
	free(path->pattern);
	VECTOR_REMOVE(watcher->paths, (size_t)(path - watcher->paths.items));
}

/* A mount can change a walk only if it is on the root, or on a name that the walk looked up. */
static bool is_on_the_way(const struct watched_path *path, const char *root, const char *point)
{
	FOREACH(entry, path->of_walk)
		if (is_named(entry, basename(point)))
			return true;
	FOREACH(entry, path->of_age)
		if (is_named(entry, basename(point)))
			return true;
	return text_starts_with(root, point) || *root != '/';
}

static bool is_touched(struct watcher *watcher, const struct subject *subject,
		       const struct strv *points)
{
	struct watched_path *path = VECTOR_FIND(watcher->paths, subject->name);

	if (!path || subject->describe.job || subject->described->polled)
		return true;
	bool is_in_doubt = path->may_have_seen_a_mount;

	path->may_have_seen_a_mount = false;
	FOREACH(point, *points)
		if (is_on_the_way(path, watcher->probe->prober->host_root, *point))
			return true;
	return is_in_doubt;
}

/* A mount can reveal or hide a path, and inotify does not tell. */
static void on_mounts(void *data, const struct strv *points)
{
	struct watcher *watcher = data;
	struct shelf *shelf = shelf_of(watcher);

	if (!shelf)
		return;
	FOREACH(subject, shelf->subjects) {
		if (!is_touched(watcher, *subject, points))
			continue;
		/* What it hangs on may just have been unmounted, and would never answer. */
		if ((*subject)->describe.late)
			job_cancel(&(*subject)->describe.job);
		task_run(&(*subject)->describe);
	}
}

static void start(struct probe *probe)
{
	struct event_base *loop = probe->prober->loop;
	struct watcher *watcher = xcalloc(sizeof(*watcher));

	watcher->probe = probe;
	probe->state = watcher;
	/* If the kernel has no inotify instance to spare, every path is polled. */
	probe->lent = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	if (probe->lent >= 0)
		watcher->events = listener_new(loop, probe->lent, EV_READ, on_events, watcher);
	watcher->mounts = (struct mount_watch){ on_mounts, watcher };
	mount_watch_start(&watcher->mounts, loop);
}

static void stop(struct probe *probe)
{
	AUTO_FREE struct watcher *watcher = TAKE(probe->state);

	event_clear(&watcher->events);
	mount_watch_clear(&watcher->mounts);
	closep(&probe->lent);
	forget_recent(watcher);
	free(watcher->paths.items);
	free(watcher->uses.items);
}

/* The first two levels, as in /mnt/share: that is where one mount ends and another begins. */
static char *lane(const char *pattern)
{
	CLEANUP(strv_clear) struct strv parts = {};

	strv_split(&parts, pattern, "/");
	return parts.count > 2 ? xasprintf("/%s/%s", parts.items[0], parts.items[1])
			       : path_parent(pattern);
}

const struct source path_source = {
	.set = SET_PATHS,
	.describe = path_describe,
	.read = path_read_age,
	.start = start,
	.stop = stop,
	.received = received,
	.dropped = dropped,
	.lane = lane,
};
