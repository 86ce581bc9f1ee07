#include "base/dirwatch.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/inotify.h>
#include <unistd.h>

#define ENTRY_EVENTS (IN_CREATE | IN_DELETE | IN_MOVE | IN_DELETE_SELF | IN_MOVE_SELF)
#define CONTENT_EVENTS (IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB)

void dirwatch_init(struct dirwatch *watch, bool contents)
{
	*watch = (struct dirwatch){ .fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
				    .contents = contents };
}

static struct watched_directory *find(const struct dirwatch *watch, int descriptor)
{
	FOREACH(directory, watch->directories)
		if (directory->descriptor == descriptor)
			return directory;
	return NULL;
}

static struct watched_directory *find_or_add(struct dirwatch *watch, int descriptor)
{
	struct watched_directory *directory = find(watch, descriptor);

	if (!directory)
		directory = VECTOR_PUSH(watch->directories);
	directory->descriptor = descriptor;
	return directory;
}

void dirwatch_begin(struct dirwatch *watch)
{
	FOREACH(directory, watch->directories)
		strv_clear(&directory->patterns);
}

int dirwatch_add(struct dirwatch *watch, const char *directory, const char *pattern)
{
	int descriptor = inotify_add_watch(watch->fd, directory,
					   IN_ONLYDIR | ENTRY_EVENTS |
						   (watch->contents ? CONTENT_EVENTS : 0));

	if (descriptor < 0)
		return -errno;
	strv_add_unique(&find_or_add(watch, descriptor)->patterns, pattern);
	return 0;
}

void dirwatch_commit(struct dirwatch *watch)
{
	for (size_t i = watch->directories.count; i-- > 0;) {
		if (watch->directories.items[i].patterns.count)
			continue;
		inotify_rm_watch(watch->fd, watch->directories.items[i].descriptor);
		VECTOR_REMOVE(watch->directories, i);
	}
}

void dirwatch_pack(struct buffer *buffer, const struct dirwatch *watch)
{
	wire_put_number(buffer, (long long)watch->directories.count);
	FOREACH(directory, watch->directories) {
		wire_put_number(buffer, directory->descriptor);
		wire_put_list(buffer, &directory->patterns);
	}
}

void dirwatch_unpack(struct dirwatch *watch, struct wire *wire)
{
	dirwatch_begin(watch);
	for (long long count = wire_get_number(wire); count > 0; count--)
		wire_get_list(wire, &find_or_add(watch, (int)wire_get_number(wire))->patterns);
	dirwatch_commit(watch);
}

static bool is_watched(const struct dirwatch *watch, const struct inotify_event *event)
{
	const struct watched_directory *directory = find(watch, event->wd);

	if (!directory)
		return event->mask & IN_Q_OVERFLOW;
	FOREACH(pattern, directory->patterns)
		if (!event->len || text_equal(*pattern, event->name) ||
		    fnmatch(*pattern, event->name, FNM_CASEFOLD) == 0)
			return true;
	return false;
}

static void track_writers(struct dirwatch *watch, const struct inotify_event *event)
{
	if (!event->len)
		return;

	AUTO_FREE char *file = xasprintf("%d/%s", event->wd, event->name);

	if (event->mask & IN_MODIFY)
		strmap_set(&watch->writing, file, NULL);
	else if (!(event->mask & IN_ATTRIB))
		strmap_remove(&watch->writing, file);
}

bool dirwatch_drain(struct dirwatch *watch)
{
	_Alignas(struct inotify_event) char events[4096];
	bool changed = false;
	ssize_t length;

	while ((length = read(watch->fd, events, sizeof(events))) > 0) {
		for (const char *at = events; at < events + length;) {
			const struct inotify_event *event = (const void *)at;

			at += sizeof(*event) + event->len;
			if (!is_watched(watch, event))
				continue;
			track_writers(watch, event);
			changed = true;
		}
	}
	return changed;
}

void dirwatch_clear(struct dirwatch *watch)
{
	dirwatch_begin(watch);
	free(watch->directories.items);
	strmap_clear(&watch->writing);
	if (watch->fd >= 0)
		close(watch->fd);
}
