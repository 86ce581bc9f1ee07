/* What `probe` found, and its output formats. Results borrow the ruleset and the facts. */
#pragma once

#include "decide/goal.h"

struct results {
	VECTOR(size_t) rules; /* those to show */
	bool named;	      /* on the command line */
	struct damper damper;
	struct goal goal;
	struct strmap labels; /* of the rules to show */
};

/* Choose the rules before this. */
void results_evaluate(struct results *results, const struct ruleset *ruleset, struct facts *facts);
/* Why the rule is not ready, or NULL if it is. The caller frees it. */
char *results_cause(const struct results *results, size_t rule);
/* Whether the rule feeds the condition and the taint on this machine. */
bool results_require(const struct results *results, size_t rule);
void results_clear(struct results *results);

void results_print_table(const struct results *results);
void results_print_json(const struct results *results);
void results_print_labels(const struct results *results);
