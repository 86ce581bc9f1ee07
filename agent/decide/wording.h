/* What the explanations of the kinds of check share. */
#pragma once

#include "decide/explain.h"

/* One instance that a term is about. */
struct specimen {
	const struct scope *scope;
	const struct term *term;
	const struct instance *instance;
};

/* Adds "name=value", "no name" or "name unknown (cause)" to a list. */
void describe_reading(struct buffer *out, const char *name, const struct reading *reading);
/* The same for all that an attribute's test is about. */
void describe_attribute(struct buffer *out, const struct specimen *specimen,
			const struct expression *test);

/* The first test that has this truth by itself, or NULL if only several together have. */
const struct expression *first_test_with(const struct specimen *specimen, enum truth truth);
/* Why the test's reading is unknown, or NULL. */
const char *doubt_about(const struct specimen *specimen, const struct expression *test);

/* Goes on from "module X" or a device's name. With no test, it blames the globs together. */
void blame_attribute(struct buffer *cause, const struct specimen *specimen,
		     const struct expression *test);

/* These fill in an explanation that has its truth. */
void explain_module(struct explanation *out, const struct check *check, const struct scope *scope);
void explain_devices(struct explanation *out, const struct check *check, const struct scope *scope);
