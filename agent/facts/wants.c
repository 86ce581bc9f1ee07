#include "facts/wants.h"

#include "facts/names.h"

static void add_to_group(struct term_groups *groups, const char *name, const struct term *term)
{
	struct term_group *group = VECTOR_FIND_OR_ADD(*groups, name);

	*VECTOR_PUSH(group->terms) = term;
}

static void groups_clear(struct term_groups *groups)
{
	FOREACH(group, *groups) {
		free(group->name);
		term_list_clear(&group->terms);
	}
	free(groups->items);
}

void wants_add_term(struct wants *wants, const struct term *term)
{
	struct wanted_set *set = VECTOR_FIND_OR_ADD(wants->sets, term->set);
	const struct strv *ids = term_device_ids(term);

	if (term->name) {
		add_to_group(&set->named, term->name, term);
		return;
	}
	set->listed = true;
	*VECTOR_PUSH(set->terms) = term;
	if (!ids) {
		*VECTOR_PUSH(set->without_id) = term;
		return;
	}
	FOREACH(id, *ids)
		add_to_group(&set->by_id, *id, term);
}

void wants_add_set(struct wants *wants, const char *set)
{
	VECTOR_FIND_OR_ADD(wants->sets, set)->listed = true;
}

void wants_add_instance(struct wants *wants, const char *set, const char *name)
{
	struct wanted_set *wanted = VECTOR_FIND_OR_ADD(wants->sets, set);

	(void)VECTOR_FIND_OR_ADD(wanted->named, name);
}

const struct wanted_set *wants_find(const struct wants *wants, const char *set)
{
	return VECTOR_FIND(wants->sets, set);
}

static void append_terms(struct term_list *to, const struct term_list *from)
{
	FOREACH(term, *from)
		*VECTOR_PUSH(*to) = *term;
}

static void append_group(struct term_list *to, const struct term_groups *groups, const char *name)
{
	const struct term_group *group = VECTOR_FIND(*groups, name);

	if (group)
		append_terms(to, &group->terms);
}

void wanted_terms_find(const struct wanted_set *wanted, const struct instance *instance,
		       struct term_list *found)
{
	const char *id = instance_property(instance, DEVICE_ID);

	append_group(found, &wanted->named, instance->name);
	if (id) {
		append_group(found, &wanted->by_id, id);
		append_terms(found, &wanted->without_id);
	} else {
		/* It may only be that its ID could not be read. */
		append_terms(found, &wanted->terms);
	}
}

void wanted_keys_add(struct wanted_keys *keys, const char *key, bool is_steady)
{
	VECTOR_FIND_OR_ADD(*keys, key)->is_steady |= is_steady;
}

void wanted_keys_clear(struct wanted_keys *keys)
{
	FOREACH(key, *keys)
		free(key->key);
	free(keys->items);
	*keys = (struct wanted_keys){};
}

static void add_keys(const struct expressions *expressions, enum place place,
		     struct wanted_keys *keys)
{
	FOREACH(expression, *expressions)
		if (expression->place == place && !expression->of_name)
			wanted_keys_add(keys, expression->key, !expression->polled);
}

void wanted_keys_find(const struct wanted_set *wanted, const struct instance *instance,
		      enum place place, struct wanted_keys *keys)
{
	CLEANUP(term_list_clear) struct term_list terms = {};

	wanted_terms_find(wanted, instance, &terms);
	FOREACH(term, terms) {
		if (!term_may_match(*term, instance))
			continue;
		add_keys(&(*term)->selectors, place, keys);
		add_keys(&(*term)->tests, place, keys);
		add_keys(&(*term)->extras, place, keys);
	}
}

void wants_clear(struct wants *wants)
{
	FOREACH(set, wants->sets) {
		groups_clear(&set->named);
		groups_clear(&set->by_id);
		term_list_clear(&set->without_id);
		term_list_clear(&set->terms);
		free(set->name);
	}
	free(wants->sets.items);
	*wants = (struct wants){};
}

void polls_add(struct polls *polls, const struct polled *poll)
{
	struct polled *copy = VECTOR_PUSH(*polls);

	*copy = *poll;
	copy->name = xstrdup(poll->name);
}

void polls_truncate(struct polls *polls, size_t count)
{
	while (polls->count > count)
		free(polls->items[--polls->count].name);
}

bool polls_settle(struct polls *polls, size_t start, size_t mark, enum truth latest)
{
	if (latest != TRUTH_NO || polls->count > mark)
		return false;
	polls_truncate(polls, start);
	return true;
}

static int polls_compare(const void *a, const void *b)
{
	const struct polled *x = a, *y = b;
	int order = strcmp(x->set, y->set);

	if (!order)
		order = strcmp(text_or(x->name, ""), text_or(y->name, ""));
	if (!order)
		order = (int)x->kind - (int)y->kind;
	if (!order)
		order = (int)x->place - (int)y->place;
	return order ? order : strcmp(text_or(x->key, ""), text_or(y->key, ""));
}

void polls_sort(struct polls *polls)
{
	size_t kept = 0;

	VECTOR_SORT(*polls, polls_compare);
	FOREACH(poll, *polls) {
		if (kept && polls_compare(poll, &polls->items[kept - 1]) == 0)
			free(poll->name);
		else
			polls->items[kept++] = *poll;
	}
	polls->count = kept;
}

bool polls_contain(const struct polls *sorted, const struct polled *poll)
{
	size_t index = VECTOR_SEEK(*sorted, poll, polls_compare);

	return index < sorted->count && polls_compare(poll, &sorted->items[index]) == 0;
}

void polls_clear(struct polls *polls)
{
	polls_truncate(polls, 0);
	free(TAKE(polls->items));
}
