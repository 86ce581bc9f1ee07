/* The parts of a native rule that are about labels: those it sets, and those it selects by. */
#pragma once

#include "rules/reader.h"

/* The suffix that the agent itself would add to a rule's name, if the text ends in one. */
const char *own_suffix_of(const char *text);

/* These come after the rule's checks have been read. */
void add_own_labels(struct rule *rule);
void read_labels(struct problems *problems, const struct tree_node *node, struct rule *rule);

void read_selector(struct problems *problems, const struct tree_node *node,
		   struct expressions *selector);
