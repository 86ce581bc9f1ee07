/* One thing that facts are about: a module, a device, a path or a named value. */
#pragma once

#include "facts/reading.h"

/* Where in an instance a reading is kept. */
enum place {
	PLACE_PROPERTY,	 /* comes with the instance; one that is not listed is absent */
	PLACE_FINDING,	 /* worked out only on request, so one that is not listed is unknown */
	PLACE_ATTRIBUTE, /* a file in sysfs, and likewise read only on request */
	PLACE_COUNT,
};

struct instance {
	char *name;
	struct readings readings[PLACE_COUNT];
	struct doubt doubt; /* which covers every reading that is not listed */
	bool polled;	    /* it can change without an event */
};

struct instance *instance_new(const char *name) __attribute__((returns_nonnull));
struct instance *instance_copy(const struct instance *instance) __attribute__((returns_nonnull));
bool instance_equal(const struct instance *a, const struct instance *b);
void instance_free(struct instance *instance);
void instance_freep(struct instance **instance);

/* The first value, if it is known and present. Otherwise NULL, as for a NULL instance. */
const char *instance_get(const struct instance *instance, enum place place, const char *name);

static inline const char *instance_property(const struct instance *instance, const char *name)
{
	return instance_get(instance, PLACE_PROPERTY, name);
}

/* All the values, which may be none. Never NULL. */
const struct strv *instance_values(const struct instance *instance, enum place place,
				   const char *name);
