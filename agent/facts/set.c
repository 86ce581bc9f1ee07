#include "facts/set.h"

#include "facts/names.h"

struct id_key {
	const char *id;
	const char *name;
};

static struct id_key id_key_of(const struct instance *instance)
{
	return (struct id_key){ text_or(instance_property(instance, DEVICE_ID), ""),
				instance->name };
}

static int compare_name(const void *name, const void *item)
{
	return strcmp(name, (*(struct instance *const *)item)->name);
}

static int compare_id(const void *key, const void *item)
{
	const struct id_key *wanted = key;
	struct id_key found = id_key_of(*(struct instance *const *)item);
	int order = strcmp(wanted->id, found.id);

	return order ? order : strcmp(wanted->name, found.name);
}

int instances_compare_names(const void *a, const void *b)
{
	return compare_name((*(struct instance *const *)a)->name, b);
}

void instances_forget(struct instances *instances)
{
	free(instances->items);
	*instances = (struct instances){};
}

const struct instance *fact_set_find(const struct fact_set *set, const char *name)
{
	if (!set)
		return NULL;

	size_t index = VECTOR_SEEK(set->instances, name, compare_name);

	if (index == set->instances.count || !text_equal(set->instances.items[index]->name, name))
		return NULL;
	return set->instances.items[index];
}

void fact_set_find_id(const struct fact_set *set, const char *id, struct instances *found)
{
	const struct id_key first = { id, "" };

	for (size_t i = VECTOR_SEEK(set->by_id, &first, compare_id); i < set->by_id.count; i++) {
		if (!text_equal(id_key_of(set->by_id.items[i]).id, id))
			break;
		*VECTOR_PUSH(*found) = set->by_id.items[i];
	}
}

bool fact_set_remove(struct fact_set *set, const char *name)
{
	if (!fact_set_find(set, name))
		return false;

	size_t index = VECTOR_SEEK(set->instances, name, compare_name);
	struct instance *instance = set->instances.items[index];
	const struct id_key key = id_key_of(instance);

	VECTOR_REMOVE(set->instances, index);
	VECTOR_REMOVE(set->by_id, VECTOR_SEEK(set->by_id, &key, compare_id));
	instance_free(instance);
	return true;
}

bool fact_set_put(struct fact_set *set, struct instance *instance)
{
	const struct instance *old = fact_set_find(set, instance->name);
	const struct id_key key = id_key_of(instance);

	if (old && instance_equal(old, instance)) {
		instance_free(instance);
		return false;
	}
	fact_set_remove(set, instance->name);
	*VECTOR_INSERT(set->instances, VECTOR_SEEK(set->instances, instance->name, compare_name)) =
		instance;
	*VECTOR_INSERT(set->by_id, VECTOR_SEEK(set->by_id, &key, compare_id)) = instance;
	return true;
}

void fact_set_put_value(struct fact_set *set, const char *name, const char *value)
{
	struct instance *instance = instance_new(name);

	if (value)
		readings_set(&instance->readings[PLACE_PROPERTY], VALUE, value);
	fact_set_put(set, instance);
}

void fact_set_put_unknown(struct fact_set *set, const char *name, const char *cause)
{
	struct instance *instance = instance_new(name);

	doubt_set(&instance->doubt, cause, false);
	fact_set_put(set, instance);
}

const char *fact_set_get_value(const struct fact_set *set, const char *name)
{
	return instance_property(fact_set_find(set, name), VALUE);
}

void fact_set_fail(struct fact_set *set, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	text_assign(&set->doubt.cause, xvasprintf(format, args));
	va_end(args);
	set->doubt.pending = false;
	set->complete = false;
}

void fact_set_empty(struct fact_set *set)
{
	FOREACH(instance, set->instances)
		instance_free(*instance);
	instances_forget(&set->instances);
	instances_forget(&set->by_id);
}

void fact_set_clear(struct fact_set *set)
{
	fact_set_empty(set);
	free(set->doubt.cause);
	free(set->name);
	*set = (struct fact_set){};
}
