#include "facts/reading.h"

void doubt_set(struct doubt *doubt, const char *cause, bool pending)
{
	text_assign(&doubt->cause, xstrdup(cause));
	doubt->pending = pending;
}

bool doubt_equal(const struct doubt *a, const struct doubt *b)
{
	return text_equal(a->cause, b->cause) && a->pending == b->pending;
}

bool is_glob(const char *name)
{
	return strpbrk(name, "*?[");
}

size_t count_glob_levels(const char *name)
{
	CLEANUP(strv_clear) struct strv parts = {};
	size_t levels = 0;

	strv_split(&parts, name, "/");
	FOREACH(part, parts)
		levels += is_glob(*part);
	return levels;
}

const char *reading_value(const struct reading *reading)
{
	if (!reading || reading->doubt.cause || !reading->values.count)
		return NULL;
	return reading->values.items[0];
}

struct reading *readings_set(struct readings *readings, const char *name, const char *value)
{
	struct reading *reading = VECTOR_FIND_OR_ADD(*readings, name);

	strv_clear(&reading->values);
	doubt_set(&reading->doubt, NULL, false);
	if (value)
		strv_add(&reading->values, value);
	return reading;
}

void readings_add(struct readings *readings, const char *name, const char *value)
{
	strv_add(&VECTOR_FIND_OR_ADD(*readings, name)->values, value);
}

void readings_set_unknown(struct readings *readings, const char *name, const char *cause)
{
	doubt_set(&readings_set(readings, name, NULL)->doubt, cause, false);
}

static void reading_clear(struct reading *reading)
{
	free(reading->name);
	strv_clear(&reading->values);
	free(reading->doubt.cause);
}

void readings_remove(struct readings *readings, const char *name)
{
	struct reading *reading = VECTOR_FIND(*readings, name);

	if (!reading)
		return;
	reading_clear(reading);
	VECTOR_REMOVE(*readings, (size_t)(reading - readings->items));
}

void readings_merge(struct readings *readings, const struct readings *from)
{
	FOREACH(source, *from) {
		struct reading *copy = readings_set(readings, source->name, NULL);

		doubt_set(&copy->doubt, source->doubt.cause, source->doubt.pending);
		FOREACH(value, source->values)
			strv_add(&copy->values, *value);
	}
}

static bool reading_equal(const struct reading *a, const struct reading *b)
{
	if (!text_equal(a->name, b->name) || !doubt_equal(&a->doubt, &b->doubt) ||
	    a->values.count != b->values.count)
		return false;
	for (size_t i = 0; i < a->values.count; i++)
		if (!text_equal(a->values.items[i], b->values.items[i]))
			return false;
	return true;
}

bool readings_equal(const struct readings *a, const struct readings *b)
{
	if (a->count != b->count)
		return false;
	for (size_t i = 0; i < a->count; i++)
		if (!reading_equal(&a->items[i], &b->items[i]))
			return false;
	return true;
}

void readings_clear(struct readings *readings)
{
	FOREACH(reading, *readings)
		reading_clear(reading);
	free(readings->items);
	*readings = (struct readings){};
}
