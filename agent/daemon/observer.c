#include "daemon/observer.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "probes/monitor.h"

/* Often enough to notice a change within 10 s. */
#define POLL_INTERVAL (8 * SEC)
#define FIRST_SETTLE (100 * MSEC)

/* Once for each spell of not knowing. */
static void report_unknown(struct observer *observer, usec_t now)
{
	const struct damper *damper = &observer->damper;

	for (size_t i = 0; i < damper->ruleset->rules.count; i++) {
		if (damper->standings[i].unknown_since != now)
			continue;

		AUTO_FREE char *cause = damper_explain(damper, i);

		log_limited(&observer->unknown_log, LOG_WARNING, "rule %s is unknown: %s",
			    damper->ruleset->rules.items[i].name, cause);
	}
}

static void arm_timers(struct observer *observer, usec_t next_advance)
{
	timer_set(observer->advance, next_advance);
	if (!observer->polled)
		timer_set(observer->poll, NEVER);
	else if (!timer_is_set(observer->poll))
		timer_set_in(observer->poll, POLL_INTERVAL);
	if (!prober_is_unsettled(&observer->prober))
		timer_set(observer->settle, NEVER);
	else if (!timer_is_set(observer->settle))
		timer_set_in(observer->settle, observer->settle_delay);
}

/* `read` are the kinds of fact that changed, and `whole` those that were read in full. */
static void evaluate(struct observer *observer, unsigned read, unsigned whole)
{
	usec_t now = clock_now();
	unsigned polled = damper_evaluate_kinds(&observer->damper, read, now);
	unsigned outdated = polled & ~observer->polled & ~whole;

	/* What did not matter until now was not polled, so it must not decide before a new look. */
	if (outdated) {
		prober_poll(&observer->prober, outdated);
		polled = damper_evaluate_kinds(&observer->damper, outdated, now);
	}
	observer->polled = polled;

	usec_t next_advance = damper_advance(&observer->damper, now);

	if (observer->monitor) {
		arm_timers(observer, next_advance);
		report_unknown(observer, now);
	}
}

static void update(struct observer *observer, unsigned read, unsigned whole)
{
	evaluate(observer, read, whole);
	observer->on_change(observer->data);
}

static void restart_settling(struct observer *observer)
{
	if (observer->settle_delay > FIRST_SETTLE)
		timer_set(observer->settle, NEVER);
	observer->settle_delay = FIRST_SETTLE;
}

static void on_uevents(int fd, short what, void *data)
{
	struct observer *observer = data;
	bool overflowed = false;
	unsigned read = monitor_dispatch(observer->monitor, &observer->prober, &overflowed);

	if (overflowed)
		log_limited(&observer->overflow_log, LOG_WARNING,
			    "the kernel dropped uevents; everything was scanned again");
	if (!read)
		return;
	restart_settling(observer);
	update(observer, read, overflowed ? FACT_ALL : 0);
}

static void rescan(struct observer *observer, unsigned kinds)
{
	prober_scan(&observer->prober, kinds);
	update(observer, kinds, kinds);
}

static void on_path_events(int fd, short what, void *data)
{
	struct observer *observer = data;

	if (dirwatch_drain(&observer->paths))
		rescan(observer, FACT_PATHS);
}

/* A mount can reveal or hide a path, and inotify does not tell. */
static void on_mount_events(int fd, short what, void *data)
{
	struct observer *observer = data;

	if (observer->prober.wants.paths.count)
		rescan(observer, FACT_PATHS);
}

static void on_poll(int fd, short what, void *data)
{
	struct observer *observer = data;

	prober_poll(&observer->prober, observer->polled);
	update(observer, observer->polled, observer->polled);
}

static void on_settle(int fd, short what, void *data)
{
	struct observer *observer = data;

	observer->settle_delay = MIN(2 * observer->settle_delay, POLL_INTERVAL);
	update(observer, prober_settle(&observer->prober), 0);
}

static void on_resync(int fd, short what, void *data)
{
	struct observer *observer = data;

	log_debug("scanning everything");
	timer_set_in(observer->resync, observer->resync_interval);
	rescan(observer, FACT_ALL);
}

static void on_advance(int fd, short what, void *data)
{
	update(data, 0, 0);
}

void observer_init(struct observer *observer, const char *host_root)
{
	*observer = (struct observer){ .damper.facts = &observer->prober.facts,
				       .settle_delay = FIRST_SETTLE };
	prober_init(&observer->prober, host_root);
}

int observer_listen(struct observer *observer, struct event_base *loop, usec_t resync_interval,
		    void (*on_change)(void *data), void *data)
{
	observer->monitor = monitor_open(&observer->prober);
	if (!observer->monitor)
		return -errno;
	observer->on_change = on_change;
	observer->data = data;
	observer->resync_interval = resync_interval;
	observer->uevents =
		listener_new(loop, monitor_fd(observer->monitor), EV_READ, on_uevents, observer);

	dirwatch_init(&observer->paths, false);
	observer->prober.path_watch = &observer->paths;
	if (observer->paths.fd >= 0)
		observer->path_events =
			listener_new(loop, observer->paths.fd, EV_READ, on_path_events, observer);
	/* The file is always readable; each change of the mounts is an edge. */
	observer->mounts_fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
	if (observer->mounts_fd >= 0)
		observer->mount_events = listener_new(loop, observer->mounts_fd, EV_READ | EV_ET,
						      on_mount_events, observer);

	observer->poll = timer_new(loop, on_poll, observer);
	observer->settle = timer_new(loop, on_settle, observer);
	observer->advance = timer_new(loop, on_advance, observer);
	observer->resync = timer_new(loop, on_resync, observer);
	if (resync_interval)
		timer_set_in(observer->resync, resync_interval);
	return 0;
}

void observer_set_rules(struct observer *observer, const struct ruleset *ruleset)
{
	wants_clear(&observer->prober.wants);
	wants_add_ruleset(&observer->prober.wants, ruleset);
	if (observer->monitor) {
		monitor_filter(observer->monitor, &observer->prober);
		restart_settling(observer);
	}
	prober_scan(&observer->prober, FACT_ALL);
	damper_set_rules(&observer->damper, ruleset);
	evaluate(observer, FACT_ALL, FACT_ALL);
}

void observer_clear(struct observer *observer)
{
	struct event **events[] = { &observer->uevents,	     &observer->path_events,
				    &observer->mount_events, &observer->poll,
				    &observer->settle,	     &observer->resync,
				    &observer->advance };

	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		event_clear(events[i]);
	if (observer->monitor) {
		monitor_close(observer->monitor);
		dirwatch_clear(&observer->paths);
		closep(&observer->mounts_fd);
	}
	damper_clear(&observer->damper);
	prober_clear(&observer->prober);
}
