/* What `check` found, and its two forms of output. A report starts zeroed and owns its lists. */
#pragma once

#include "cli/check_machines.h"

enum check_mode {
	CHECK_MODE_VALIDATE,
	CHECK_MODE_KEYS,     /* --against */
	CHECK_MODE_MACHINES, /* --against and --facts */
};

struct check_report {
	enum check_mode mode;
	struct strv errors, warnings;

	size_t files;
	size_t own_rules, builtin_rules;
	size_t imported_rules;	       /* among the own rules */
	struct strmap skipped_imports; /* from a name to the cause */
	bool has_selectors;

	struct strv dropped_keys;
	struct machines machines;
};

/* Neither logs the errors and warnings. */
void check_report_print_text(const struct check_report *report);
void check_report_print_json(const struct check_report *report);
void check_report_clear(struct check_report *report);
