/*
 * The second step of a goal: who wins each key. A rule bids for the keys that it publishes, and
 * for those on the Node that it could publish. A key that is neither costs nothing.
 */
#pragma once

#include "decide/goal.h"

/* Fills in goal->outputs[kind]. The roles must have been assigned. */
void bids_settle(struct goal *goal, enum output_kind kind);

/* The rule's claim on the key, or NULL if it has none: a template made the key, say. */
const struct claim *bids_find_claim(const struct ruleset *ruleset, enum output_kind kind,
				    const char *key, size_t rule);
