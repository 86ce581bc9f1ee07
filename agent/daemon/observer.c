#include "daemon/observer.h"

#include <errno.h>

#include "probes/monitor.h"

/* Often enough to notice a change within 10 s. */
#define POLL_INTERVAL (8 * SEC)
/* While more reads are about to end, one evaluation does for all within this time. */
#define GATHERING (20 * MSEC)
#define FIRST_LOOK (500 * MSEC)

void wants_add_ruleset(struct wants *wants, const struct ruleset *ruleset)
{
	CLEANUP(term_list_clear) struct term_list terms = {};

	FOREACH(rule, ruleset->rules)
		rule_list_terms(rule, &terms);
	FOREACH(term, terms)
		wants_add_term(wants, *term);
}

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

static void follow_polls(struct observer *observer)
{
	polls_clear(&observer->polls);
	damper_list_polls(&observer->damper, &observer->polls);
	prober_follow(&observer->prober, &observer->polls);
	if (!observer->polls.count)
		timer_set(observer->poll, NEVER);
	else if (!timer_is_set(observer->poll))
		timer_set_in(observer->poll, POLL_INTERVAL);
}

static void evaluate(struct observer *observer)
{
	usec_t now = clock_now();

	damper_evaluate(&observer->damper, now);

	usec_t next = damper_advance(&observer->damper, now);

	if (!observer->monitor)
		return;
	if (now >= observer->first_look_ends || !observer->damper.pending)
		observer->first_look_ends = 0;
	else
		next = MIN(next, observer->first_look_ends);
	timer_set(observer->advance, next);
	report_unknown(observer, now);
	follow_polls(observer);
}

bool observer_has_looked(const struct observer *observer)
{
	return !observer->first_look_ends;
}

static void update(struct observer *observer)
{
	timer_set(observer->evaluate, NEVER);
	evaluate(observer);
	if (observer_has_looked(observer))
		observer->on_change(observer->data);
}

static void take_uevents(struct observer *observer)
{
	if (!monitor_dispatch(observer->monitor, &observer->prober))
		log_limited(&observer->overflow_log, LOG_WARNING,
			    "the kernel dropped uevents; everything was scanned again");
}

static void on_uevents(int fd, short what, void *data)
{
	struct observer *observer = data;

	take_uevents(observer);
	if (observer->prober.facts.changes.count)
		update(observer);
}

static void on_evaluate(int fd, short what, void *data)
{
	/* A read may have seen the first half of a change whose event is already waiting. */
	take_uevents(data);
	update(data);
}

static void on_read(void *data)
{
	struct observer *observer = data;

	if (!observer->prober.facts.changes.count) {
		/* Nothing new, but it may be something that is not polled and has to be forgotten.
		 */
		if (!workers_busy(observer->prober.workers))
			prober_follow(&observer->prober, &observer->polls);
	} else if (!workers_busy(observer->prober.workers)) {
		event_active(observer->evaluate, 0, 0);
	} else if (!timer_is_set(observer->evaluate)) {
		timer_set_in(observer->evaluate, GATHERING);
	}
}

static void on_poll(int fd, short what, void *data)
{
	struct observer *observer = data;

	timer_set_in(observer->poll, POLL_INTERVAL);
	prober_poll(&observer->prober, &observer->polls);
}

static void on_resync(int fd, short what, void *data)
{
	struct observer *observer = data;

	log_debug("scanning everything");
	timer_set_in(observer->resync, observer->resync_interval);
	prober_scan(&observer->prober, false);
}

static void on_advance(int fd, short what, void *data)
{
	update(data);
}

void observer_init(struct observer *observer, const char *host_root, struct event_base *loop,
		   struct workers *workers)
{
	*observer = (struct observer){ .damper.facts = &observer->prober.facts };
	prober_init(&observer->prober, host_root, loop, workers);
}

int observer_listen(struct observer *observer, usec_t resync_interval,
		    void (*on_change)(void *data), void *data)
{
	struct event_base *loop = observer->prober.loop;

	observer->monitor = monitor_open();
	if (!observer->monitor)
		return -errno;
	observer->on_change = on_change;
	observer->data = data;
	observer->resync_interval = resync_interval;
	observer->first_look_ends = NEVER;
	observer->uevents =
		listener_new(loop, monitor_fd(observer->monitor), EV_READ, on_uevents, observer);
	observer->evaluate = timer_new(loop, on_evaluate, observer);
	observer->poll = timer_new(loop, on_poll, observer);
	observer->advance = timer_new(loop, on_advance, observer);
	observer->resync = timer_new(loop, on_resync, observer);
	if (resync_interval)
		timer_set_in(observer->resync, resync_interval);

	observer->prober.on_change = on_read;
	observer->prober.data = observer;
	observer->prober.gets_uevents = monitor_gets_uevents();
	prober_listen(&observer->prober);
	return 0;
}

void observer_set_rules(struct observer *observer, const struct ruleset *ruleset)
{
	struct wants wants = {};

	wants_add_ruleset(&wants, ruleset);
	polls_clear(&observer->polls);
	prober_want(&observer->prober, &wants);
	damper_set_rules(&observer->damper, ruleset);
	if (!observer->monitor)
		return;
	monitor_filter(observer->monitor, &observer->prober.wants);
	if (observer->first_look_ends == NEVER)
		observer->first_look_ends = clock_now() + FIRST_LOOK;
	evaluate(observer);
}

void observer_finish(struct observer *observer)
{
	workers_finish(observer->prober.workers);
	evaluate(observer);
}

void observer_recall(struct observer *observer, const struct strmap *latches)
{
	FOREACH(latch, *latches)
		if (!strmap_has(&observer->prober.facts.latches, latch->key))
			strmap_set(&observer->prober.facts.latches, latch->key, latch->value);
	if (!latches->count || !observer->damper.ruleset)
		return;
	prober_restore(&observer->prober);
	damper_outdate_all(&observer->damper);
	evaluate(observer);
}

void observer_stop_listening(struct observer *observer)
{
	struct event **events[] = { &observer->uevents, &observer->evaluate, &observer->poll,
				    &observer->resync, &observer->advance };

	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		event_clear(events[i]);
	if (observer->monitor)
		monitor_close(TAKE(observer->monitor));
	observer->prober.on_change = NULL;
}

void observer_clear(struct observer *observer)
{
	observer_stop_listening(observer);
	polls_clear(&observer->polls);
	damper_clear(&observer->damper);
	prober_clear(&observer->prober);
}
