#include "daemon/rule_path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "rules/disk.h"
#include "rules/reader.h"

#define QUIET_TIME (300 * MSEC)
#define LONGEST_DEBOUNCE (3 * SEC)
#define LONGEST_WRITER (30 * SEC)
#define BLIND_INTERVAL (8 * SEC)
#define MAX_LINKS 40

/* The helper's side: it adds watches to the agent's own inotify instance. */
struct watcher {
	struct dirwatch watch;
	bool is_blind;
};

static void watch_name(struct watcher *watcher, const char *directory, const char *pattern)
{
	int err = dirwatch_add(&watcher->watch, directory, pattern);

	watcher->is_blind |= err && err != -ENOENT && err != -ENOTDIR;
}

/* NULL if it is no link. */
static char *link_target(const char *path)
{
	char target[PATH_MAX];
	ssize_t length = readlink(path, target, sizeof(target));

	return length > 0 ? xstrndup(target, (size_t)length) : NULL;
}

/* Resolves the path as the kernel does, and watches each link on the way and the name at the end.
 */
static void watch_route(struct watcher *watcher, const char *path)
{
	AUTO_FREE char *directory = xstrdup(*path == '/' ? "/" : ".");
	AUTO_FREE char *rest = xstrdup(path);

	for (int links = 0; links < MAX_LINKS && rest[strspn(rest, "/")];) {
		const char *start = rest + strspn(rest, "/"), *end = start + strcspn(start, "/");
		AUTO_FREE char *name = xstrndup(start, (size_t)(end - start));
		AUTO_FREE char *step = path_join(directory, name);
		struct stat status;
		bool is_missing = lstat(step, &status) < 0;
		bool is_link = !is_missing && S_ISLNK(status.st_mode);

		if (is_missing || is_link || !end[strspn(end, "/")])
			watch_name(watcher, directory, name);

		/* Looked at again under the watch, so that no swap can fall between the two. */
		AUTO_FREE char *target = is_missing || is_link ? link_target(step) : NULL;

		text_assign(&rest, xasprintf("%s%s", text_or(target, ""), end));
		links += target != NULL;
		if (!target)
			text_assign(&directory, TAKE(step));
		else if (*target == '/')
			text_assign(&directory, xstrdup("/"));
	}
}

static void watch_source(struct watcher *watcher, const char *path)
{
	CLEANUP(strv_clear) struct strv names = {};

	worker_reading(path);
	watch_route(watcher, path);
	for (const char *const *pattern = rule_file_patterns; *pattern; pattern++)
		watch_name(watcher, path, *pattern);

	directory_list(AT_FDCWD, path, &names);
	for (size_t i = 0; i < names.count && i < MAX_FILES; i++) {
		AUTO_FREE char *file = path_join(path, names.items[i]);
		AUTO_FREE char *target = link_target(file);

		worker_reading(file);
		if (target && disk_is_rule_file(names.items[i]))
			watch_route(watcher, file);
	}
}

/* Watches first, so that no change can fall between the two. */
static void read_in_helper(struct wire *request, struct buffer *reply, int inotify)
{
	const char *path = wire_get_text(request);
	bool is_optional = wire_get_number(request);
	struct watcher watcher = { .watch = { .fd = inotify, .contents = true } };

	watch_source(&watcher, path);

	CLEANUP(rule_listing_clear) struct rule_listing listing = disk_read(path, is_optional);

	wire_put_number(reply, watcher.is_blind);
	dirwatch_pack(reply, &watcher.watch);
	disk_pack(reply, &listing);
	watcher.watch.fd = -1; /* it was only lent */
	dirwatch_clear(&watcher.watch);
}

static void note_blindness(struct rule_path *source, bool is_blind)
{
	if (is_blind && !source->is_blind)
		log_warning("cannot watch the rule files, so they are polled; check fs.inotify "
			    "limits and permissions");
	source->is_blind = is_blind;
	if (is_blind)
		timer_set_in(source->timer, BLIND_INTERVAL);
}

static void on_read(void *data, struct wire *reply)
{
	struct rule_path *source = data;
	bool is_forced = source->is_forced;

	source->job = NULL;
	source->is_forced = false;
	note_blindness(source, wire_get_number(reply));
	dirwatch_unpack(&source->watch, reply);
	if (source->changes)
		event_add(source->changes, NULL);

	struct rule_listing listing = disk_unpack(reply);

	source->on_listing(source->data, &listing, is_forced);
}

static void on_late(void *data, const char *cause)
{
	struct rule_path *source = data;
	struct rule_listing listing = { .name = xstrdup(source->path),
					.state = LISTING_FAILED,
					.error = xstrdup(cause) };

	source->on_listing(source->data, &listing, false);
}

static void begin_read(struct rule_path *source)
{
	AUTO_FREE char *lane = xasprintf("the rule files in %s", source->path);
	const struct job_spec spec = { .run = read_in_helper,
				       .lane = lane,
				       .lent = source->changes ? &source->watch.fd : NULL,
				       .done = on_read,
				       .late = on_late,
				       .data = source };
	struct buffer request = {};

	/* Events wait in the kernel until the reply has said what the new watches are for. */
	if (source->changes)
		event_del(source->changes);
	timer_set(source->timer, NEVER);
	strmap_clear(&source->watch.writing);
	source->first_change = 0;

	wire_put_text(&request, source->path);
	wire_put_number(&request, source->is_optional);
	job_cancel(&source->job);
	source->job = workers_submit(source->workers, &spec, &request);
}

static void on_timer(int fd, short what, void *data)
{
	begin_read(data);
}

static void on_changes(int fd, short what, void *data)
{
	struct rule_path *source = data;
	usec_t now = clock_now();

	if (!dirwatch_drain(&source->watch))
		return;
	if (!source->first_change)
		source->first_change = now;
	if (source->watch.writing.count)
		timer_set(source->timer, source->first_change + LONGEST_WRITER);
	else
		timer_set(source->timer,
			  MIN(now + QUIET_TIME, source->first_change + LONGEST_DEBOUNCE));
}

void rule_path_start(struct rule_path *source, struct event_base *loop)
{
	dirwatch_init(&source->watch, true);
	if (source->watch.fd >= 0)
		source->changes = listener_new(loop, source->watch.fd, EV_READ, on_changes, source);
	source->timer = timer_new(loop, on_timer, source);
	begin_read(source);
}

void rule_path_force(struct rule_path *source)
{
	source->is_forced = true;
	begin_read(source);
}

void rule_path_read_at(struct rule_path *source, usec_t when)
{
	if (!source->job)
		timer_set(source->timer, when);
}

void rule_path_clear(struct rule_path *source)
{
	job_cancel(&source->job);
	event_clear(&source->changes);
	event_clear(&source->timer);
	dirwatch_clear(&source->watch);
}
