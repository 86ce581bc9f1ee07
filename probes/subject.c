#include "probes/subject.h"

#include "probes/prober.h"

/* One finding or attribute, or a property that takes a second read to settle. */
struct detail {
	struct task task;
	struct subject *subject;
	enum place place;
	char *key;
	bool is_steady;
	struct instance *result; /* or NULL */
};

static struct prober *prober_of(const struct subject *subject)
{
	return subject->describe.probe->prober;
}

static const struct instance *stored(const struct subject *subject)
{
	return facts_find(&prober_of(subject)->facts, subject->set, subject->name);
}

static char *name_lane(const struct subject *subject, const char *key)
{
	const struct source *source = subject->describe.probe->source;

	if (source->lane)
		return source->lane(subject->name);
	return key ? xasprintf("%s of %s", key, subject->set) : xstrdup(subject->set);
}

static struct instance *receive(const struct subject *subject, const struct fact_set *set)
{
	struct probe *probe = subject->describe.probe;
	struct instance *instance =
		set->instances.count ? instance_copy(set->instances.items[0]) : NULL;

	if (instance && probe->source->received)
		probe->source->received(probe, subject->set, instance);
	return instance;
}

static void merge_readings(struct instance *to, const struct instance *from)
{
	for (enum place place = 0; place < PLACE_COUNT; place++)
		readings_merge(&to->readings[place], &from->readings[place]);
}

static void add_lateness(struct instance *instance, const struct detail *detail)
{
	struct readings *readings = &instance->readings[detail->place];
	struct reading *unsettled = VECTOR_FIND(*readings, detail->key);

	/* A property keeps the values that it could turn out to have. */
	if (detail->place == PLACE_PROPERTY && unsettled)
		doubt_set(&unsettled->doubt, detail->task.late, false);
	else
		readings_set_unknown(readings, detail->key, detail->task.late);
}

static void put_together(struct subject *subject)
{
	struct probe *probe = subject->describe.probe;
	struct instance *instance = instance_copy(subject->described);

	FOREACH(detail, subject->details)
		if ((*detail)->result && !(*detail)->task.late)
			merge_readings(instance, (*detail)->result);
	FOREACH(detail, subject->details)
		if ((*detail)->task.late)
			add_lateness(instance, *detail);
	if (probe->source->amend)
		probe->source->amend(probe, subject->set, instance);
	facts_put(&probe->prober->facts, subject->set, instance);
	if (subject_is_perishable(subject))
		prober_note_perishable(probe->prober, subject);
}

static char *prepare_detail(struct task *task, struct inquiry *inquiry)
{
	const struct detail *detail = task->owner;

	inquiry->set = detail->subject->set;
	inquiry->name = detail->subject->name;
	/* An attribute's reader needs its last value, and the others need the newest properties. */
	inquiry->previous = detail->place == PLACE_ATTRIBUTE ? stored(detail->subject)
							     : detail->subject->described;
	inquiry->place = detail->place;
	inquiry->key = detail->key;
	return name_lane(detail->subject, detail->key);
}

static void on_detail_done(struct task *task, struct fact_set *set)
{
	struct detail *detail = task->owner;

	instance_freep(&detail->result);
	detail->result = receive(detail->subject, set);
	if (detail->place == PLACE_PROPERTY) {
		merge_readings(detail->subject->described, detail->result);
		instance_freep(&detail->result);
	}
	put_together(detail->subject);
}

static void on_detail_late(struct task *task)
{
	const struct detail *detail = task->owner;

	put_together(detail->subject);
}

static const struct task_type detail_type = { ERRAND_READ, prepare_detail, on_detail_done,
					      on_detail_late };

static struct detail *find_detail(const struct subject *subject, enum place place, const char *key)
{
	FOREACH(detail, subject->details)
		if ((*detail)->place == place && text_equal((*detail)->key, key))
			return *detail;
	return NULL;
}

static struct detail *add_detail(struct subject *subject, enum place place, const char *key)
{
	struct detail *detail = xcalloc(sizeof(*detail));

	*detail = (struct detail){
		{ &detail_type, subject->describe.probe, detail }, subject, place, xstrdup(key)
	};
	*VECTOR_PUSH(subject->details) = detail;
	return detail;
}

static void drop_detail(struct subject *subject, size_t index)
{
	struct detail *detail = subject->details.items[index];

	VECTOR_REMOVE(subject->details, index);
	task_clear(&detail->task);
	instance_free(detail->result);
	free(detail->key);
	free(detail);
}

static void drop_details(struct subject *subject)
{
	while (subject->details.count)
		drop_detail(subject, subject->details.count - 1);
}

static void find_wanted_keys(const struct subject *subject, enum place place,
			     struct wanted_keys *keys)
{
	struct probe *probe = subject->describe.probe;
	const struct instance *instance = subject->described;

	if (instance->doubt.cause)
		return;
	wanted_keys_find(wants_find(&probe->prober->wants, subject->set), instance, place, keys);
	if (probe->source->add_keys)
		probe->source->add_keys(probe, subject->set, instance, place, keys);
}

static bool needs_a_read(const struct subject *subject, enum place place, const char *key)
{
	const struct reading *property = VECTOR_FIND(subject->described->readings[place], key);

	return place != PLACE_PROPERTY || (property && property->doubt.pending);
}

/* Reads the details that are wanted of an instance with these properties, and drops the rest. */
static void renew_details(struct subject *subject, enum place place)
{
	CLEANUP(wanted_keys_clear) struct wanted_keys keys = {};

	find_wanted_keys(subject, place, &keys);
	for (size_t i = subject->details.count; i-- > 0;) {
		const struct detail *detail = subject->details.items[i];
		bool is_wanted =
			VECTOR_FIND(keys, detail->key) && needs_a_read(subject, place, detail->key);

		if (detail->place == place && !is_wanted)
			drop_detail(subject, i);
	}
	FOREACH(wanted, keys) {
		if (!needs_a_read(subject, place, wanted->key))
			continue;

		struct detail *detail = find_detail(subject, place, wanted->key);

		if (!detail)
			detail = add_detail(subject, place, wanted->key);
		detail->is_steady = wanted->is_steady;
		task_run(&detail->task);
	}
}

static void subject_store(struct subject *subject)
{
	if (!subject->described) {
		drop_details(subject);
		facts_remove(&prober_of(subject)->facts, subject->set, subject->name);
		return;
	}
	for (enum place place = 0; place < PLACE_COUNT; place++)
		renew_details(subject, place);
	put_together(subject);
}

void subject_restore(struct subject *subject)
{
	if (subject->described)
		put_together(subject);
}

static char *prepare_description(struct task *task, struct inquiry *inquiry)
{
	struct subject *subject = task->owner;

	inquiry->set = subject->set;
	inquiry->name = subject->name;
	inquiry->previous = subject->distrusts_store ? NULL : stored(subject);
	subject->distrusts_store = false;
	return name_lane(subject, NULL);
}

static void on_described(struct task *task, struct fact_set *set)
{
	struct subject *subject = task->owner;

	instance_freep(&subject->described);
	subject->described = receive(subject, set);
	subject_store(subject);
}

static void doubt_properties(struct subject *subject, const char *cause, bool pending)
{
	bool polled = subject->described && subject->described->polled;

	instance_freep(&subject->described);
	subject->described = instance_new(subject->name);
	subject->described->polled = polled;
	doubt_set(&subject->described->doubt, cause, pending);
	subject_store(subject);
}

static void on_description_late(struct task *task)
{
	doubt_properties(task->owner, task->late, false);
}

static const struct task_type description_type = { ERRAND_DESCRIBE, prepare_description,
						   on_described, on_description_late };

struct subject *subject_new(struct probe *probe, const char *set, const char *name)
{
	struct subject *subject = xcalloc(sizeof(*subject));

	*subject = (struct subject){ xstrdup(name), set, { &description_type, probe, subject } };
	subject->recheck_at = NEVER;
	return subject;
}

void subject_free(struct subject *subject)
{
	struct probe *probe = subject->describe.probe;

	if (probe->source->dropped)
		probe->source->dropped(probe, subject->set, subject->name);
	task_clear(&subject->describe);
	instance_freep(&subject->described);
	subject_store(subject);
	free(subject->details.items);
	free(subject->name);
	free(subject);
}

bool subject_is_gone(const struct subject *subject)
{
	return !subject->described && !subject->describe.job && subject->recheck_at == NEVER;
}

void subject_expect(struct subject *subject)
{
	if (!subject->described)
		doubt_properties(subject, NOT_READ_YET, true);
}

void subject_replace(struct subject *subject, struct instance *properties)
{
	task_void(&subject->describe);
	drop_details(subject);
	instance_free(subject->described);
	subject->described = properties;
	subject_store(subject);
}

bool subject_follows(const struct subject *subject, enum place place, const char *key)
{
	return find_detail(subject, place, key);
}

void subject_poll(struct subject *subject, const struct polled *poll, bool only_if_missing)
{
	struct detail *detail =
		poll->kind == POLL_READING ? find_detail(subject, poll->place, poll->key) : NULL;
	bool is_missing = detail ? !detail->result && detail->place != PLACE_PROPERTY
				 : subject->described && subject->described->doubt.pending;

	if (only_if_missing && !is_missing)
		return;
	task_ensure(detail ? &detail->task : &subject->describe);
}

static bool has_perishable_properties(const struct subject *subject)
{
	return subject->described && subject->described->polled && !subject->described->doubt.cause;
}

static bool is_perishable(const struct detail *detail)
{
	return detail->result && !detail->is_steady;
}

bool subject_is_perishable(const struct subject *subject)
{
	FOREACH(detail, subject->details)
		if (is_perishable(*detail))
			return true;
	return has_perishable_properties(subject);
}

void subject_forget_unpolled(struct subject *subject, const struct polls *polls)
{
	struct polled poll = { POLL_INSTANCE, subject->set, subject->name };
	bool forgot = false;

	if (has_perishable_properties(subject) && !polls_contain(polls, &poll)) {
		doubt_properties(subject, NOT_READ_YET, true);
		return;
	}
	FOREACH(item, subject->details) {
		struct detail *detail = *item;

		poll = (struct polled){ POLL_READING, subject->set, subject->name, detail->place,
					detail->key };
		if (is_perishable(detail) && !polls_contain(polls, &poll)) {
			instance_freep(&detail->result);
			forgot = true;
		}
	}
	if (forgot)
		put_together(subject);
}
