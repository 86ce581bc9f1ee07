/* Whether one module, device or path check holds, in three-valued logic. */
#pragma once

#include <sys/param.h>

#include "rules/ruleset.h"

/* In this order, "and" is the minimum and "or" the maximum. */
enum truth {
	TRUTH_NO,
	TRUTH_UNKNOWN,
	TRUTH_YES,
};

static inline enum truth truth_of(bool holds)
{
	return holds ? TRUTH_YES : TRUTH_NO;
}

static inline enum truth truth_and(enum truth a, enum truth b)
{
	return MIN(a, b);
}

static inline enum truth truth_or(enum truth a, enum truth b)
{
	return MAX(a, b);
}

struct outcome {
	enum truth truth;
	unsigned polled; /* the kinds of fact that could change it without sending an event */
	size_t count;	 /* matching devices */
};

struct outcome module_check_evaluate(const struct module_check *check, const struct facts *facts);
struct outcome device_check_evaluate(const struct device_check *check, const struct facts *facts);
struct outcome path_check_evaluate(const char *pattern, const struct facts *facts);

/* The parts of those, for explanations and for the probes. */
bool version_is_accepted(const struct module_check *check, const char *version);
enum truth expectation_holds(const struct expectation *expectation,
			     const struct readings *readings);
enum truth expectations_hold(const struct expectations *expectations,
			     const struct readings *readings);
/* Whether a stored reading is one that the expectation is about. */
bool expectation_covers(const struct expectation *expectation, const struct strpair *stored);
bool device_has_driver(const struct device_check *check, const struct device_fact *device);
enum truth device_matches(const struct device_check *check, const struct device_fact *device);

/* A candidate is the right hardware, whatever its driver and attributes. */
bool device_is_candidate(const struct device_check *check, const struct device_fact *device);

/* Borrows the devices. */
struct candidates {
	struct device_fact **items;
	size_t count;
};

struct candidates candidates_find(const struct device_check *check, const struct bus_fact *bus);
void candidates_clear(struct candidates *candidates);
