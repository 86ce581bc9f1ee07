/* Which facts the rules need, so that the probes read nothing else. Wants borrow their terms. */
#pragma once

#include "facts/term.h"

/* The terms that are about one instance, or about one device ID. */
struct term_group {
	char *name;
	struct term_list terms;
};

/* Sorted by name. */
struct term_groups {
	struct term_group *items;
	size_t count;
};

struct wanted_set {
	char *name;
	bool listed;		/* every instance is wanted, not only those named */
	struct term_list terms; /* that are about any instance */
	struct term_groups named;

	/* `terms` again, arranged so that a device need not be tried against thousands. */
	struct term_groups by_id;
	struct term_list without_id;
};

/* How much to read beyond what the rules ask for, for a recording. */
enum breadth {
	SURVEY_NONE,
	SURVEY_COMMON,
	SURVEY_ALL,
};

struct wants {
	VECTOR(struct wanted_set) sets; /* sorted by name */
	enum breadth survey;
};

void wants_add_term(struct wants *wants, const struct term *term);
void wants_add_set(struct wants *wants, const char *set);
void wants_add_instance(struct wants *wants, const char *set, const char *name);

/* NULL if nothing in the set is wanted. */
const struct wanted_set *wants_find(const struct wants *wants, const char *set);

/* Adds at least those of the set's terms that may select this instance. */
void wanted_terms_find(const struct wanted_set *wanted, const struct instance *instance,
		       struct term_list *found);

struct wanted_key {
	char *key;
	bool is_steady; /* some term takes it that it does not change without an event */
};

/* Sorted by key. */
struct wanted_keys {
	struct wanted_key *items;
	size_t count;
};

/* Adds the readings in this place that are wanted of an instance with these properties. */
void wanted_keys_find(const struct wanted_set *wanted, const struct instance *instance,
		      enum place place, struct wanted_keys *keys);
void wanted_keys_add(struct wanted_keys *keys, const char *key, bool is_steady);
void wanted_keys_clear(struct wanted_keys *keys);

void wants_clear(struct wants *wants);

/* Something that could change a verdict, and of which no event would tell. */
struct polled {
	enum poll_kind {
		POLL_SET,      /* which instances there are */
		POLL_INSTANCE, /* its properties */
		POLL_READING,  /* one finding or attribute, which may be a glob */
	} kind;
	const char *set; /* borrowed from the term, as is the key */
	char *name;
	enum place place;
	const char *key;
	bool pending; /* the verdict is waiting for it */
};

struct polls {
	struct polled *items;
	size_t count;
};

void polls_add(struct polls *polls, const struct polled *poll);
/* Keeps only the first `count`. */
void polls_truncate(struct polls *polls, size_t count);
/*
 * For the parts of an "and", whose polls begin at `start`; those of the latest part begin at
 * `mark`. If that part is firmly false, no other can matter: their polls go, and this is true.
 */
bool polls_settle(struct polls *polls, size_t start, size_t mark, enum truth latest);
/* Sorts by set, name, kind, place and key, and drops repeats. */
void polls_sort(struct polls *polls);
bool polls_contain(const struct polls *sorted, const struct polled *poll);
void polls_clear(struct polls *polls);
