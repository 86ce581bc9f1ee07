/* Node Feature Discovery's features, as views of the same facts that native rules use. */
#pragma once

#include "rules/reader.h"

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

struct feature {
	const char *name;
	enum feature_shape shape;
	const char *set;
	enum lack lack;
	view_fn *presence;		   /* of a module, from its state */
	const struct element *elements;	   /* of a device; the list ends with an empty one */
	void (*select)(struct term *term); /* leaves out the devices that NFD does; or NULL */
};

const struct feature *feature_find(const char *name);
const struct element *feature_element(const struct feature *feature, const char *name);

/* Splits "@kernel.version.major". NULL unless it names a feature that has values. */
const struct feature *feature_of_reference(const char *reference, const char **element);
