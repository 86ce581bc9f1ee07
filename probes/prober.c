#include "probes/prober.h"

#include "facts/names.h"

#define FIRST_RECHECK (100 * MSEC)

static void on_recheck(int fd, short what, void *data)
{
	struct prober *prober = data;
	usec_t now = clock_now();

	prober->recheck_at = NEVER;
	FOREACH(shelf, prober->shelves) {
		usec_t due = shelf_recheck(*shelf, now);

		prober->recheck_at = MIN(prober->recheck_at, due);
	}
	timer_set(prober->recheck, prober->recheck_at);
}

void prober_recheck(struct prober *prober, struct subject *subject, usec_t duration)
{
	usec_t now = clock_now();

	if (!prober->is_listening)
		return;
	subject->recheck_delay = FIRST_RECHECK;
	subject->recheck_at = now + FIRST_RECHECK;
	subject->recheck_until = MAX(subject->recheck_until, now + duration);
	if (subject->recheck_at < prober->recheck_at) {
		prober->recheck_at = subject->recheck_at;
		timer_set(prober->recheck, prober->recheck_at);
	}
}

void prober_init(struct prober *prober, const char *host_root, struct event_base *loop,
		 struct workers *workers)
{
	*prober = (struct prober){ host_root, loop, workers, .facts.live = true };
	prober->probes = xcalloc(source_count * sizeof(*prober->probes));
	for (size_t i = 0; i < source_count; i++)
		prober->probes[i] = (struct probe){ all_sources[i], prober, .lent = -1 };
	prober->recheck = timer_new(loop, on_recheck, prober);
	prober->recheck_at = NEVER;
}

void prober_listen(struct prober *prober)
{
	prober->is_listening = true;
	for (size_t i = 0; i < source_count; i++)
		if (all_sources[i]->start)
			all_sources[i]->start(&prober->probes[i]);
}

void prober_announce(struct prober *prober)
{
	if (prober->on_change)
		prober->on_change(prober->data);
}

struct shelf *prober_shelf(const struct prober *prober, const char *set)
{
	FOREACH(shelf, prober->shelves)
		if (text_equal((*shelf)->set, set))
			return *shelf;
	return NULL;
}

static void drop_unwanted_shelves(struct prober *prober)
{
	for (size_t i = prober->shelves.count; i-- > 0;) {
		struct shelf *shelf = prober->shelves.items[i];

		if (wants_find(&prober->wants, shelf->set))
			continue;
		VECTOR_REMOVE(prober->shelves, i);
		shelf_free(shelf);
	}
}

static void add_shelf(struct prober *prober, const char *set)
{
	int source = source_find(set);

	if (source >= 0 && !prober_shelf(prober, set))
		*VECTOR_PUSH(prober->shelves) = shelf_new(&prober->probes[source], set);
}

void prober_want_instance(struct prober *prober, const char *set, const char *name)
{
	wants_add_instance(&prober->wants, set, name);
	add_shelf(prober, set);

	struct subject *subject = shelf_follow(prober_shelf(prober, set), name);

	if (!subject->described)
		task_ensure(&subject->describe);
}

void prober_name_node(struct prober *prober, const char *name)
{
	struct shelf *shelf = prober_shelf(prober, SET_NODE_NAME);

	text_assign(&prober->node_name, xstrdup(name));
	if (shelf)
		shelf_scan(shelf);
}

void prober_want(struct prober *prober, struct wants *wants)
{
	wants_clear(&prober->wants);
	prober->wants = *wants;
	*wants = (struct wants){};

	drop_unwanted_shelves(prober);
	FOREACH(wanted, prober->wants.sets)
		add_shelf(prober, wanted->name);
	FOREACH(shelf, prober->shelves)
		shelf_adapt(*shelf);
	prober_scan(prober, false);
}

void prober_scan(struct prober *prober, bool events_were_lost)
{
	FOREACH(shelf, prober->shelves) {
		if (events_were_lost)
			shelf_distrust(*shelf);
		shelf_scan(*shelf);
	}
}

void prober_notice(struct prober *prober, const struct uevent *event)
{
	FOREACH(shelf, prober->shelves)
		if (text_equal((*shelf)->list.probe->source->changes_with, event->subsystem))
			shelf_scan(*shelf);
	for (size_t i = 0; i < source_count; i++)
		if (all_sources[i]->notice)
			all_sources[i]->notice(&prober->probes[i], event);
}

static int compare_address(const void *subject, const void *item)
{
	uintptr_t a = (uintptr_t)subject, b = (uintptr_t) * (struct subject *const *)item;

	return (a > b) - (a < b);
}

static bool is_noted_at(const struct prober *prober, size_t index, const struct subject *subject)
{
	return index < prober->perishables.count && prober->perishables.items[index] == subject;
}

void prober_note_perishable(struct prober *prober, struct subject *subject)
{
	size_t index = VECTOR_SEEK(prober->perishables, subject, compare_address);

	if (!is_noted_at(prober, index, subject))
		*VECTOR_INSERT(prober->perishables, index) = subject;
}

void prober_drop_perishable(struct prober *prober, struct subject *subject)
{
	size_t index = VECTOR_SEEK(prober->perishables, subject, compare_address);

	if (is_noted_at(prober, index, subject))
		VECTOR_REMOVE(prober->perishables, index);
}

static void read_polls(struct prober *prober, const struct polls *polls, bool only_if_missing)
{
	FOREACH(poll, *polls) {
		struct shelf *shelf = prober_shelf(prober, poll->set);
		struct subject *subject =
			shelf && poll->name ? shelf_find(shelf, poll->name) : NULL;

		if (subject)
			subject_poll(subject, poll, only_if_missing);
		else if (shelf && !only_if_missing)
			shelf_poll(shelf);
	}
}

void prober_follow(struct prober *prober, const struct polls *polls)
{
	for (size_t i = prober->perishables.count; i-- > 0;) {
		struct subject *subject = prober->perishables.items[i];

		subject_forget_unpolled(subject, polls);
		if (!subject_is_perishable(subject))
			VECTOR_REMOVE(prober->perishables, i);
	}
	read_polls(prober, polls, true);
}

void prober_poll(struct prober *prober, const struct polls *polls)
{
	read_polls(prober, polls, false);
}

void prober_restore(struct prober *prober)
{
	FOREACH(shelf, prober->shelves)
		FOREACH(subject, (*shelf)->subjects)
			subject_restore(*subject);
}

void prober_clear(struct prober *prober)
{
	if (!prober->probes)
		return;
	wants_clear(&prober->wants);
	drop_unwanted_shelves(prober);
	for (size_t i = 0; i < source_count && prober->is_listening; i++)
		if (all_sources[i]->stop)
			all_sources[i]->stop(&prober->probes[i]);
	event_clear(&prober->recheck);
	facts_clear(&prober->facts);
	free(prober->shelves.items);
	free(prober->perishables.items);
	free(prober->probes);
	free(prober->node_name);
}
