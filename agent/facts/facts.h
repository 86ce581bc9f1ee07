/*
 * The store of all that the probes saw. It notes what changes, so that only the rules concerned
 * are evaluated again. A zeroed store knows nothing; it owns all that it holds.
 */
#pragma once

#include "base/strmap.h"
#include "facts/names.h"
#include "facts/set.h"

#define NOT_RECORDED "not among the recorded facts"
#define NOT_READ_YET "not read yet"

/* The names of latches start with one of these. */
#define LATCH_WHEN "when/"     /* then a rule's name; the value is the hash of its `when` */
#define LATCH_FAILED "failed/" /* then a subsystem and a device; the value is the sign */

struct set_changes {
	char *set;
	bool whole; /* something about the set itself, which concerns every instance */
	struct strmap names;
};

struct fact_changes {
	struct set_changes *items;
	size_t count;
};

struct facts {
	VECTOR(struct fact_set) sets; /* sorted by name */
	struct fact_changes changes;  /* since the reader last cleared them */
	bool live;		      /* what is missing is on its way, and not merely unrecorded */
	struct strmap latches;	      /* what holds until the next boot, and no read could tell */
};

/* Both give NULL for what is not there. The results last until the store next changes. */
const struct fact_set *facts_set(const struct facts *facts, const char *set);
const struct instance *facts_find(const struct facts *facts, const char *set, const char *name);

/* Takes the instance, in place of any of its name. */
void facts_put(struct facts *facts, const char *set, struct instance *instance);
void facts_remove(struct facts *facts, const char *set, const char *name);

/* Says how far the set's list of instances can be trusted. The cause may be NULL. */
void facts_describe(struct facts *facts, const char *set, bool complete, struct doubt doubt);

/* Empties `fresh` into the store, in place of the set of this name. */
void facts_replace(struct facts *facts, const char *set, struct fact_set *fresh);
void facts_drop(struct facts *facts, const char *set);

void fact_changes_clear(struct fact_changes *changes);
void facts_clear(struct facts *facts);

/* The name of a subsystem's set, for the caller to free; and the reverse, or NULL, borrowed. */
char *device_set_name(const char *subsystem);
const char *device_set_subsystem(const char *set);
