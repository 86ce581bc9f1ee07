#include "facts/instance.h"

struct instance *instance_new(const char *name)
{
	struct instance *instance = xcalloc(sizeof(*instance));

	instance->name = xstrdup(name);
	return instance;
}

struct instance *instance_copy(const struct instance *instance)
{
	struct instance *copy = instance_new(instance->name);

	for (enum place place = 0; place < PLACE_COUNT; place++)
		readings_merge(&copy->readings[place], &instance->readings[place]);
	doubt_set(&copy->doubt, instance->doubt.cause, instance->doubt.pending);
	copy->polled = instance->polled;
	return copy;
}

bool instance_equal(const struct instance *a, const struct instance *b)
{
	for (enum place place = 0; place < PLACE_COUNT; place++)
		if (!readings_equal(&a->readings[place], &b->readings[place]))
			return false;
	return text_equal(a->name, b->name) && doubt_equal(&a->doubt, &b->doubt) &&
	       a->polled == b->polled;
}

void instance_free(struct instance *instance)
{
	if (!instance)
		return;
	for (enum place place = 0; place < PLACE_COUNT; place++)
		readings_clear(&instance->readings[place]);
	free(instance->doubt.cause);
	free(instance->name);
	free(instance);
}

void instance_freep(struct instance **instance)
{
	instance_free(TAKE(*instance));
}

const char *instance_get(const struct instance *instance, enum place place, const char *name)
{
	return instance ? reading_value(VECTOR_FIND(instance->readings[place], name)) : NULL;
}

const struct strv *instance_values(const struct instance *instance, enum place place,
				   const char *name)
{
	static const struct strv none;
	const struct reading *reading =
		instance ? VECTOR_FIND(instance->readings[place], name) : NULL;

	return reading && !reading->doubt.cause ? &reading->values : &none;
}
