/* Imports Node Feature Discovery's NodeFeatureRule objects. */
#pragma once

#include "rules/reader.h"

/*
 * Adds the rules of a NodeFeatureRule, or of a List of them. A rule that needs what the agent
 * cannot do has `unsupported` set, and one that NFD could not run has `mistake`. False if the
 * object is of another kind.
 */
bool nfd_read(struct problems *problems, const struct tree_node *object, struct ruleset *ruleset);
