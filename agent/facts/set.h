/* A named set of instances, such as the modules or the PCI devices. It owns them. */
#pragma once

#include "facts/instance.h"

struct instances {
	struct instance **items;
	size_t count;
};

/* It starts zeroed. */
struct fact_set {
	char *name;
	struct instances instances; /* sorted by name */
	struct instances by_id;	    /* the same, by device ID, to find a few among thousands */
	bool complete;		    /* an instance that is not listed is absent */
	struct doubt doubt;	    /* why it could not be listed */
	bool polled;		    /* it can change without an event */
};

/* The set may be NULL. */
const struct instance *fact_set_find(const struct fact_set *set, const char *name);

/* Adds the instances with this device ID, borrowed. "" finds those that have none. */
void fact_set_find_id(const struct fact_set *set, const char *id, struct instances *found);

/* Takes the instance, in place of any of its name. Says whether that changed anything. */
bool fact_set_put(struct fact_set *set, struct instance *instance);
bool fact_set_remove(struct fact_set *set, const char *name);

/* For sets of named values. A NULL value was looked for and is absent; a flag has "". */
void fact_set_put_value(struct fact_set *set, const char *name, const char *value);
void fact_set_put_unknown(struct fact_set *set, const char *name, const char *cause);
const char *fact_set_get_value(const struct fact_set *set, const char *name);

/* Says that the set could not be listed. */
void fact_set_fail(struct fact_set *set, const char *format, ...) PRINTF(2, 3);

/* Removes the instances, and leaves the rest. */
void fact_set_empty(struct fact_set *set);
void fact_set_clear(struct fact_set *set);

/* For VECTOR_SORT, on pointers to instances. */
int instances_compare_names(const void *a, const void *b);
/* Frees the list, and not what it points to. */
void instances_forget(struct instances *instances);
