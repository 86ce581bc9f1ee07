/* Which facts a ruleset needs, so that the probes read nothing else. Borrows the ruleset. */
#pragma once

#include "rules/ruleset.h"

struct wanted_module {
	char *name;
	struct strv parameters;
};

struct wanted_bus {
	char *subsystem;
	VECTOR(const struct device_check *) checks;
};

struct wants {
	VECTOR(struct wanted_module) modules; /* sorted by name */
	bool all_modules;
	VECTOR(struct wanted_bus) buses; /* sorted by subsystem */
	struct strmap paths;
	bool kernel_version, os_release;
	struct strmap kernel_config; /* option names, or "*" */
	bool recording;		     /* read what other rules might ask for, too */
};

struct wanted_module *wants_add_module(struct wants *wants, const char *name);
void wants_add_ruleset(struct wants *wants, const struct ruleset *ruleset);
/* For a recording: every module with its parameters, and the common subsystems. */
void wants_add_survey(struct wants *wants);
void wants_clear(struct wants *wants);
