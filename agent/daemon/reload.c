#include "daemon/reload.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/log.h"

#define QUIET_TIME (300 * MSEC)
#define LONGEST_DEBOUNCE (3 * SEC)
#define LONGEST_WRITER (30 * SEC)
/* An editor or a deployment may take a file away just before it puts the new one there. */
#define CONFIRM_AFTER (2 * SEC)
#define BLIND_INTERVAL (8 * SEC)

/* The link that the kubelet swaps to update a ConfigMap's files. */
#define CONFIGMAP_LINK "..data"

static void watch_name(struct reloader *reloader, const char *directory, const char *pattern)
{
	int err = dirwatch_add(&reloader->watch, directory, pattern);

	reloader->blind |= err && err != -ENOENT && err != -ENOTDIR;
}

/* The path's own name, and each name above it that is missing or a link. */
static void watch_path(struct reloader *reloader, const char *path)
{
	AUTO_FREE char *rest = xstrdup(path);

	for (bool last = true;; last = false) {
		AUTO_FREE char *parent = path_parent(rest);
		struct stat status;

		if (text_equal(parent, rest))
			return;
		while (text_ends_with(rest, "/"))
			rest[strlen(rest) - 1] = '\0';
		if (last || lstat(rest, &status) < 0 || S_ISLNK(status.st_mode))
			watch_name(reloader, parent, basename(rest));
		if (last)
			watch_name(reloader, parent, CONFIGMAP_LINK);
		text_assign(&rest, TAKE(parent));
	}
}

static void watch_sources(struct reloader *reloader)
{
	bool was_blind = reloader->blind;

	reloader->blind = false;
	dirwatch_begin(&reloader->watch);
	FOREACH(path, reloader->sources->paths) {
		watch_path(reloader, *path);
		watch_name(reloader, *path, CONFIGMAP_LINK);
		for (const char *const *pattern = rule_file_patterns; *pattern; pattern++)
			watch_name(reloader, *path, *pattern);
	}
	for (size_t i = 0; reloader->catalogue && i < reloader->catalogue->files.count; i++) {
		const char *path = reloader->catalogue->files.items[i].path;
		AUTO_FREE char *target = realpath(path, NULL);

		if (target && !text_equal(target, path))
			watch_path(reloader, target);
	}
	dirwatch_commit(&reloader->watch);

	if (reloader->blind && !was_blind)
		log_warning("cannot watch the rule files, so they are polled; check fs.inotify "
			    "limits and permissions");
	if (reloader->blind && !timer_is_set(reloader->timer))
		timer_set_in(reloader->timer, BLIND_INTERVAL);
}

static void adopt(struct reloader *reloader, struct catalogue *catalogue)
{
	CLEANUP(catalogue_freep) struct catalogue *old = reloader->catalogue;
	size_t count = catalogue->ruleset.rules.count;
	const char *plural = count == 1 ? "" : "s";

	reloader->catalogue = catalogue;
	catalogue_freep(&reloader->doubted);
	watch_sources(reloader); /* the new files' link targets */
	catalogue_log_problems(catalogue);
	if (catalogue->ruleset.incomplete)
		log_warning("loaded %zu rule%s; until the rest can be read, labels that no rule "
			    "accounts for stay",
			    count, plural);
	else if (catalogue->errors.count)
		log_warning("loaded %zu rule%s; each broken file keeps its last good rules", count,
			    plural);
	else
		log_info("loaded %zu rule%s", count, plural);
	reloader->on_rules(reloader->data);
}

/* Watches first, so that no change can fall between the two. */
static struct catalogue *load(struct reloader *reloader)
{
	reloader->first_change = 0;
	strmap_clear(&reloader->watch.writing);
	timer_set(reloader->timer, NEVER);
	watch_sources(reloader);
	return catalogue_load(reloader->sources, reloader->catalogue);
}

void reloader_reload(struct reloader *reloader)
{
	adopt(reloader, load(reloader));
}

static bool catalogue_equal(const struct catalogue *a, const struct catalogue *b)
{
	if (a->files.count != b->files.count || a->errors.count != b->errors.count)
		return false;
	for (size_t i = 0; i < a->files.count; i++)
		if (!text_equal(a->files.items[i].path, b->files.items[i].path) ||
		    !same_bytes(&a->files.items[i].text, &b->files.items[i].text))
			return false;
	for (size_t i = 0; i < a->errors.count; i++)
		if (!text_equal(a->errors.items[i], b->errors.items[i]))
			return false;
	return true;
}

static bool needs_confirming(const struct reloader *reloader, const struct catalogue *loaded)
{
	const struct ruleset *old = &reloader->catalogue->ruleset;
	CLEANUP(strv_clear) struct strv dropped = {};

	if (reloader->doubted && catalogue_equal(loaded, reloader->doubted))
		return false;
	/* A file that is gone may have replaced a built-in rule, or held a skip. */
	FOREACH(file, reloader->catalogue->files) {
		const struct rule_file *now = VECTOR_FIND(loaded->files, file->path);

		if (!now || (file->text.length && !now->text.length))
			return true;
	}
	ruleset_dropped_keys(&loaded->ruleset, old, &dropped);
	return dropped.count;
}

static void on_timer(int fd, short what, void *data)
{
	struct reloader *reloader = data;
	CLEANUP(catalogue_freep) struct catalogue *loaded = load(reloader);

	if (catalogue_equal(loaded, reloader->catalogue)) {
		catalogue_freep(&reloader->doubted);
	} else if (needs_confirming(reloader, loaded)) {
		catalogue_freep(&reloader->doubted);
		reloader->doubted = TAKE(loaded);
		timer_set_in(reloader->timer, CONFIRM_AFTER);
	} else {
		adopt(reloader, TAKE(loaded));
	}
}

static void on_changes(int fd, short what, void *data)
{
	struct reloader *reloader = data;
	usec_t now = clock_now();

	if (!dirwatch_drain(&reloader->watch))
		return;
	catalogue_freep(&reloader->doubted);
	if (!reloader->first_change)
		reloader->first_change = now;
	if (reloader->watch.writing.count)
		timer_set(reloader->timer, reloader->first_change + LONGEST_WRITER);
	else
		timer_set(reloader->timer,
			  MIN(now + QUIET_TIME, reloader->first_change + LONGEST_DEBOUNCE));
}

void reloader_start(struct reloader *reloader, struct event_base *loop)
{
	dirwatch_init(&reloader->watch, true);
	if (reloader->watch.fd >= 0)
		reloader->changes =
			listener_new(loop, reloader->watch.fd, EV_READ, on_changes, reloader);
	reloader->timer = timer_new(loop, on_timer, reloader);
	reloader_reload(reloader);
}

void reloader_clear(struct reloader *reloader)
{
	if (!reloader->timer)
		return;
	event_clear(&reloader->changes);
	event_clear(&reloader->timer);
	dirwatch_clear(&reloader->watch);
	catalogue_freep(&reloader->doubted);
	catalogue_freep(&reloader->catalogue);
}
