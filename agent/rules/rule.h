/* Rules as typed data. A rule owns its checks. */
#pragma once

#include "facts/expression.h"
#include "facts/facts.h"
#include "rules/output.h"

/* A parameter or attribute, and the globs of which its value must match one. */
struct expectation {
	char *name;
	struct strv values;
};

struct expectations {
	struct expectation *items;
	size_t count;
};

/* Which results of comparing the running version with this one are accepted. */
struct version_bound {
	char *version;
	bool below, equal, above;
};

struct module_check {
	char *name;
	bool loaded;
	char *version; /* as written */
	VECTOR(struct version_bound) bounds;
	struct expectations parameters;
};

/* An empty list accepts anything. */
struct device_check {
	char *subsystem;
	struct strv vendors, devices, classes, names, devtypes, sriov;
	struct strv drivers;
	struct expectations attributes;
	size_t min;
};

/* One term of an imported NodeFeatureRule. */
struct feature_check {
	const struct feature *feature;
	bool has_expressions; /* an empty set still needs one device */
	struct expressions expressions;
	struct expressions name;  /* matchName: none or one */
	struct device_check scan; /* for device features: what the probe has to read */
};

enum check_kind {
	CHECK_MODULE,
	CHECK_DEVICE,
	CHECK_PATH,
	CHECK_FEATURE,
};

struct check {
	enum check_kind kind;
	unsigned branch; /* 0 if it must hold; otherwise its branch of anyOf, from 1 */
	union {
		struct module_check module;
		struct device_check device;
		char *path;
		struct feature_check feature;
	};
};

enum rule_format {
	FORMAT_NATIVE,
	FORMAT_NFD,
};

struct rule {
	char *name;
	enum rule_format format;
	char *file;   /* its path, or "built-in" */
	char *origin; /* file:line:column */
	bool required;
	bool dry_run;
	struct strv needs; /* names of rules */
	struct expressions selector;
	VECTOR(struct check) checks; /* ordered by branch */
	unsigned branches;
	struct strmap labels;
	unsigned uses; /* enum fact_kind */

	/* Imported rules only. */
	char *object;	       /* the NodeFeatureRule's name */
	struct strmap outputs; /* labels as written, and vars: what rule.matched shows */
	bool has_template;     /* so its outputs cannot be listed */
	char *unsupported;     /* why it is skipped */
};

void rule_clear(struct rule *rule);
