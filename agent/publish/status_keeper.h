/*
 * Works out this agent's status for each decision, and remembers what the goal does not tell: since
 * when each rule has had its state. It does no I/O, and is given the time.
 */
#pragma once

#include "publish/staging.h"
#include "rules/catalogue.h"

struct rule_history {
	char *name;
	enum rule_state state;
	time_t since;
	bool was_ready; /* since boot */
};

struct rule_histories {
	struct rule_history *items; /* sorted by name */
	size_t count;
};

/* It starts zeroed. */
struct status_keeper {
	bool has_seen_node;
	struct rule_histories histories;
};

struct status_inputs {
	const struct goal *goal;	   /* with a Node */
	const struct catalogue *catalogue; /* whose ruleset the goal was built on */
	const struct losses *losses;	   /* may be NULL */
	time_t now;
};

/* The text that the Node should have; its own, if only figures differ. The caller frees it. */
char *status_keeper_describe(struct status_keeper *keeper, const struct status_inputs *inputs);

void status_keeper_clear(struct status_keeper *keeper);
