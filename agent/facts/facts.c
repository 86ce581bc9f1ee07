#include "facts/facts.h"

static void note_instance(struct facts *facts, const char *set, const char *name)
{
	strmap_set(&VECTOR_FIND_OR_ADD(facts->changes, set)->names, name, NULL);
}

static void note_set(struct facts *facts, const char *set)
{
	VECTOR_FIND_OR_ADD(facts->changes, set)->whole = true;
}

const struct fact_set *facts_set(const struct facts *facts, const char *set)
{
	return VECTOR_FIND(facts->sets, set);
}

const struct instance *facts_find(const struct facts *facts, const char *set, const char *name)
{
	return fact_set_find(facts_set(facts, set), name);
}

void facts_put(struct facts *facts, const char *set, struct instance *instance)
{
	AUTO_FREE char *name = xstrdup(instance->name);

	if (fact_set_put(VECTOR_FIND_OR_ADD(facts->sets, set), instance))
		note_instance(facts, set, name);
}

void facts_remove(struct facts *facts, const char *set, const char *name)
{
	struct fact_set *stored = VECTOR_FIND(facts->sets, set);

	if (!fact_set_find(stored, name))
		return;
	/* First, since the name may be the instance's own. */
	note_instance(facts, set, name);
	fact_set_remove(stored, name);
}

void facts_describe(struct facts *facts, const char *set, bool complete, struct doubt doubt)
{
	struct fact_set *stored = VECTOR_FIND_OR_ADD(facts->sets, set);

	if (stored->complete == complete && doubt_equal(&stored->doubt, &doubt))
		return;
	stored->complete = complete;
	doubt_set(&stored->doubt, doubt.cause, doubt.pending);
	note_set(facts, set);
}

static void note_differences(struct facts *facts, const char *set, const struct fact_set *from,
			     const struct fact_set *to)
{
	FOREACH(instance, from->instances) {
		const struct instance *other = fact_set_find(to, (*instance)->name);

		if (!other || !instance_equal(*instance, other))
			note_instance(facts, set, (*instance)->name);
	}
}

void facts_replace(struct facts *facts, const char *set, struct fact_set *fresh)
{
	struct fact_set *stored = VECTOR_FIND_OR_ADD(facts->sets, set);

	if (stored->complete != fresh->complete || stored->polled != fresh->polled ||
	    !doubt_equal(&stored->doubt, &fresh->doubt)) {
		note_set(facts, set);
	} else {
		note_differences(facts, set, stored, fresh);
		note_differences(facts, set, fresh, stored);
	}
	text_assign(&fresh->name, TAKE(stored->name));
	fact_set_clear(stored);
	*stored = *fresh;
	*fresh = (struct fact_set){};
}

void facts_drop(struct facts *facts, const char *set)
{
	struct fact_set *stored = VECTOR_FIND(facts->sets, set);

	if (!stored)
		return;
	note_set(facts, set);
	fact_set_clear(stored);
	VECTOR_REMOVE(facts->sets, (size_t)(stored - facts->sets.items));
}

void fact_changes_clear(struct fact_changes *changes)
{
	FOREACH(change, *changes) {
		free(change->set);
		strmap_clear(&change->names);
	}
	free(changes->items);
	*changes = (struct fact_changes){};
}

void facts_clear(struct facts *facts)
{
	FOREACH(set, facts->sets)
		fact_set_clear(set);
	free(facts->sets.items);
	fact_changes_clear(&facts->changes);
	strmap_clear(&facts->latches);
	*facts = (struct facts){};
}

char *device_set_name(const char *subsystem)
{
	return xasprintf(SET_DEVICES "%s", subsystem);
}

const char *device_set_subsystem(const char *set)
{
	return text_starts_with(set, SET_DEVICES) ? set + strlen(SET_DEVICES) : NULL;
}
