/* Node Feature Discovery's features, as views of the same facts that native rules use. */
#pragma once

#include "decide/check.h"

enum feature_id {
	FEATURE_PCI,
	FEATURE_USB,
	FEATURE_NETWORK,
	FEATURE_BLOCK,
	FEATURE_LOADED_MODULE,
	FEATURE_ENABLED_MODULE,
	FEATURE_KERNEL_VERSION, /* the rest are plain sets of named values */
	FEATURE_KERNEL_CONFIG,
	FEATURE_OS_RELEASE,
	FEATURE_RULE_MATCHED,
};

/* One named value of a device. */
struct element {
	const char *name;
	const char *attribute; /* in sysfs; NULL if the device's fact already has it */
	bool changes_silently;
};

struct feature {
	const char *name;
	enum feature_id id;
	unsigned uses;			/* enum fact_kind */
	const char *subsystem;		/* device features only, as is the next */
	const struct element *elements; /* ends with an empty one */
};

/* What a check is evaluated against. */
struct scope {
	const struct facts *facts;
	struct readings matched; /* the outputs of the imported rules before this one */
};

const struct feature *feature_find(const char *name);

/* Splits "@kernel.version.major". NULL unless it names a feature that has values. */
const struct feature *feature_of_reference(const char *reference, const char **element);

/* Not for device features. A module that is present has the value "". */
struct reading feature_read(const struct feature *feature, const char *element,
			    const struct scope *scope);

/* Fills in check->scan from the expressions. */
void feature_check_prepare(struct feature_check *check);
struct outcome feature_check_evaluate(const struct feature_check *check, const struct scope *scope);
