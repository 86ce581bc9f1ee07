/*
 * Named values, such as sysfs attributes. Each is known, known to be absent, or unknown with a
 * cause, and the last two are never confused. All of these start zeroed and own their strings.
 */
#pragma once

#include "base/text.h"

/* Why something is unknown. With no cause, it is known. */
struct doubt {
	char *cause;
	bool pending; /* the read is under way, and not yet late */
};

void doubt_set(struct doubt *doubt, const char *cause, bool pending);
bool doubt_equal(const struct doubt *a, const struct doubt *b);

struct reading {
	char *name;
	/* None if it is absent. Under a doubt, any that are listed are all that it could be. */
	struct strv values;
	struct doubt doubt;
};

/*
 * Sorted by name. A glob that was expanded is stored as an absent reading, beside the names that
 * it matched; so "*" says that no other name exists.
 */
struct readings {
	struct reading *items;
	size_t count;
};

/* sysfs is full of links that lead back, so each glob in a name multiplies the work. */
#define MAX_GLOB_LEVELS 3

bool is_glob(const char *name);
size_t count_glob_levels(const char *name);

/* The first value of a known reading, or NULL. The reading may be NULL. */
const char *reading_value(const struct reading *reading);

/* Replaces the reading. A NULL value says that it is absent. */
struct reading *readings_set(struct readings *readings, const char *name, const char *value);
/* Adds one more value, for a reading that has several. */
void readings_add(struct readings *readings, const char *name, const char *value);
void readings_set_unknown(struct readings *readings, const char *name, const char *cause);
void readings_remove(struct readings *readings, const char *name);
void readings_merge(struct readings *readings, const struct readings *from);
bool readings_equal(const struct readings *a, const struct readings *b);
void readings_clear(struct readings *readings);
