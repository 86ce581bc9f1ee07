/* What `status` adds up from the Nodes, and the two ways to print it. A survey owns its data. */
#pragma once

#include "cli/fleet.h"

/* One Node in a list. */
struct mention {
	char *node;
	bool has_since;
	time_t since;
	char *wording; /* of its group's text, where the figures differ; otherwise NULL */
};

struct mentions {
	struct mention *items;
	size_t count;
};

/* Nodes that say the same thing, but for its figures. */
struct group {
	char *key;
	char *subject; /* a rule's state, a broken file, or a changed rule */
	char *text;    /* the cause, the error, or what was lost */
	struct mentions nodes;
};

struct groups {
	struct group *items;
	size_t count;
};

struct rule_survey {
	char *name;
	size_t nodes[STATE_COUNT];
	size_t dry_run; /* Nodes on which it publishes nothing */
	struct tallies versions;
	struct groups causes; /* only for a rule that was named */
};

/* Start it zeroed, but for `named`. */
struct survey {
	const struct strv *named; /* borrowed; empty for every rule */

	size_t nodes;
	VECTOR(struct rule_survey) rules; /* sorted by name */
	struct tallies rule_sets, agent_versions;
	struct mentions missing;   /* no sign of an agent */
	struct mentions no_status; /* an agent's labels, but no status that can be read */
	struct mentions stale;
	struct mentions partial; /* the status had no room for all rules */
	struct groups broken, losses;
	struct strmap known; /* the named rules that some agent has, or may have */
};

/* A fleet_visit_fn. */
void survey_add(void *data, const struct fleet_node *node, time_t now);
/* After the last Node: puts the largest groups and counts first. */
void survey_finish(struct survey *survey);
void survey_clear(struct survey *survey);

void survey_print_table(const struct survey *survey);
void survey_print_json(const struct survey *survey);
