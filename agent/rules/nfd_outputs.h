/* The parts of a NodeFeatureRule's rule that say what it gives. */
#pragma once

#include "rules/reader.h"

/* Call it after the rule's checks have been read. */
void nfd_read_outputs(struct problems *problems, const struct tree_node *node, struct rule *rule);
