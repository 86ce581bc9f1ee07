/*
 * Node Feature Discovery's features, as views of the same facts that native rules use. A source of
 * named values is a feature by itself; the table here is for modules and devices.
 */
#pragma once

#include "facts/term.h"

enum feature_shape {
	FEATURE_MODULES,
	FEATURE_VALUES, /* a set of named values */
	FEATURE_DEVICES,
};

/* One named value of a device, and where the facts have it. */
struct element {
	const char *name;
	const char *key; /* NULL for the device's own name */
	enum place place;
	bool changes_silently;
	view_fn *view;
};

/* It owns nothing. */
struct feature {
	const char *name;
	enum feature_shape shape;
	const char *set;
	enum lack lack;
	bool has_flags;		  /* members with no value */
	const char *const *names; /* as in struct source */
	view_fn *presence;	  /* of a module, from its state; NULL if built-in ones count too */

	const struct element *elements; /* of a device; the list ends with an empty one */
	const struct element *repeats;	/* a device counts once for each value of this; or NULL */
	void (*select)(struct term *term); /* leaves out the devices that NFD does; or NULL */
};

bool feature_find(const char *name, struct feature *feature);
/* For "@kernel.version.major": finds the feature, and returns the element's name, or else NULL. */
const char *feature_of_reference(const char *reference, struct feature *feature);

const struct element *feature_element(const struct feature *feature, const char *name);
/* Whether the name is among the feature's `names`. */
bool feature_has_value(const struct feature *feature, const char *name);
/* Its elements or its `names`, for a message. The caller frees it. */
char *feature_list_elements(const struct feature *feature);
