#include "probes/shelf.h"

#include "probes/prober.h"

/* The kernel says `remove` first, and takes the directory away afterwards. */
#define DEPARTURE_TIME (5 * SEC)

static struct prober *prober_of(const struct shelf *shelf)
{
	return shelf->list.probe->prober;
}

static const struct wanted_set *wanted_of(const struct shelf *shelf)
{
	return wants_find(&prober_of(shelf)->wants, shelf->set);
}

static bool has_subjects(const struct shelf *shelf)
{
	return shelf->list.probe->source->describe;
}

static int compare_name(const void *name, const void *item)
{
	return strcmp(name, (*(struct subject *const *)item)->name);
}

struct subject *shelf_find(const struct shelf *shelf, const char *name)
{
	size_t index = VECTOR_SEEK(shelf->subjects, name, compare_name);

	if (index == shelf->subjects.count || !text_equal(shelf->subjects.items[index]->name, name))
		return NULL;
	return shelf->subjects.items[index];
}

static bool is_wanted(const struct shelf *shelf, const char *name)
{
	const struct wanted_set *wanted = wanted_of(shelf);
	const struct instance unread = { (char *)name, .doubt = { NOT_READ_YET } };

	if (VECTOR_FIND(wanted->named, name) || (wanted->listed && prober_of(shelf)->wants.survey))
		return true;
	FOREACH(term, wanted->terms)
		if (term_may_select(*term, &unread))
			return true;
	return false;
}

struct subject *shelf_follow(struct shelf *shelf, const char *name)
{
	struct subject *subject = shelf_find(shelf, name);

	if (subject || !is_wanted(shelf, name))
		return subject;
	subject = subject_new(shelf->list.probe, shelf->set, name);
	*VECTOR_INSERT(shelf->subjects, VECTOR_SEEK(shelf->subjects, name, compare_name)) = subject;
	return subject;
}

static void drop_subject(struct shelf *shelf, size_t index)
{
	struct subject *subject = shelf->subjects.items[index];

	VECTOR_REMOVE(shelf->subjects, index);
	prober_drop_perishable(prober_of(shelf), subject);
	subject_free(subject);
}

static void forget_departures(struct shelf *shelf, usec_t before)
{
	while (shelf->departures.count && shelf->departures.items[0].at < before) {
		free(shelf->departures.items[0].name);
		VECTOR_REMOVE(shelf->departures, 0);
	}
}

void shelf_remove(struct shelf *shelf, const char *name)
{
	usec_t now = clock_now();

	forget_departures(shelf, now - DEPARTURE_TIME);
	*VECTOR_PUSH(shelf->departures) = (struct departure){ xstrdup(name), now };
	if (shelf_find(shelf, name))
		drop_subject(shelf, VECTOR_SEEK(shelf->subjects, name, compare_name));
}

static bool has_just_left(const struct shelf *shelf, const char *name)
{
	FOREACH(departure, shelf->departures)
		if (text_equal(departure->name, name))
			return true;
	return false;
}

static char *prepare_listing(struct task *task, struct inquiry *inquiry)
{
	struct shelf *shelf = task->owner;
	const struct wanted_set *wanted = wanted_of(shelf);

	forget_departures(shelf, clock_now() - DEPARTURE_TIME);
	strv_clear(&shelf->names);
	if (!wanted->listed) {
		FOREACH(instance, wanted->named)
			strv_add(&shelf->names, instance->name);
		inquiry->names = &shelf->names;
	}
	inquiry->set = shelf->set;
	return xasprintf("the list of %s", shelf->set);
}

/* A listing only adds. Whether a subject has gone is for its own read, or an event, to say. */
static void follow_listed(struct shelf *shelf, const struct fact_set *set)
{
	FOREACH(instance, set->instances) {
		const char *name = (*instance)->name;
		struct subject *subject = shelf_find(shelf, name);

		if (!subject && !has_just_left(shelf, name))
			subject = shelf_follow(shelf, name);
		if (!subject || subject->described)
			continue;
		subject_expect(subject);
		task_run(&subject->describe);
	}
}

static void on_listed(struct task *task, struct fact_set *set)
{
	struct shelf *shelf = task->owner;
	struct facts *facts = &prober_of(shelf)->facts;

	if (!has_subjects(shelf)) {
		facts_replace(facts, shelf->set, set);
		return;
	}
	follow_listed(shelf, set);
	facts_describe(facts, shelf->set, set->complete, set->doubt);
}

static void doubt_listing(struct shelf *shelf, struct doubt doubt)
{
	struct facts *facts = &prober_of(shelf)->facts;

	if (!has_subjects(shelf))
		facts_drop(facts, shelf->set);
	facts_describe(facts, shelf->set, false, doubt);
}

static void on_listing_late(struct task *task)
{
	doubt_listing(task->owner, (struct doubt){ task->late });
}

static const struct task_type listing_type = { ERRAND_LIST, prepare_listing, on_listed,
					       on_listing_late };

struct shelf *shelf_new(struct probe *probe, const char *set)
{
	struct shelf *shelf = xcalloc(sizeof(*shelf));

	*shelf = (struct shelf){ xstrdup(set), { &listing_type, probe, shelf } };
	return shelf;
}

void shelf_free(struct shelf *shelf)
{
	while (shelf->subjects.count)
		drop_subject(shelf, shelf->subjects.count - 1);
	task_clear(&shelf->list);
	forget_departures(shelf, NEVER);
	facts_drop(&prober_of(shelf)->facts, shelf->set);
	free(shelf->subjects.items);
	free(shelf->departures.items);
	strv_clear(&shelf->names);
	free(shelf->set);
	free(shelf);
}

static bool needs_listing(const struct shelf *shelf)
{
	return shelf->list.probe->source->list &&
	       (!has_subjects(shelf) || wanted_of(shelf)->listed);
}

void shelf_adapt(struct shelf *shelf)
{
	for (size_t i = shelf->subjects.count; i-- > 0;)
		if (!is_wanted(shelf, shelf->subjects.items[i]->name))
			drop_subject(shelf, i);
	if (!needs_listing(shelf))
		task_clear(&shelf->list);
	task_void(&shelf->list);
	doubt_listing(shelf, (struct doubt){ shelf->list.late });
	if (!has_subjects(shelf))
		return;
	FOREACH(instance, wanted_of(shelf)->named)
		subject_expect(shelf_follow(shelf, instance->name));
}

void shelf_scan(struct shelf *shelf)
{
	if (needs_listing(shelf))
		task_run(&shelf->list);
	FOREACH(subject, shelf->subjects)
		task_run(&(*subject)->describe);
}

void shelf_poll(struct shelf *shelf)
{
	if (needs_listing(shelf))
		task_ensure(&shelf->list);
}

void shelf_distrust(struct shelf *shelf)
{
	forget_departures(shelf, NEVER);
	FOREACH(subject, shelf->subjects) {
		(*subject)->distrusts_store = true;
		(*subject)->awaits_event = false;
	}
}

usec_t shelf_recheck(struct shelf *shelf, usec_t now)
{
	usec_t next = NEVER;

	for (size_t i = shelf->subjects.count; i-- > 0;) {
		struct subject *subject = shelf->subjects.items[i];

		if (subject_is_gone(subject)) {
			drop_subject(shelf, i);
			continue;
		}
		if (subject->recheck_at <= now) {
			task_run(&subject->describe);
			subject->recheck_delay *= 2;
			subject->recheck_at =
				now < subject->recheck_until ? now + subject->recheck_delay : NEVER;
		}
		next = MIN(next, subject->recheck_at);
	}
	return next;
}
