/*
 * What rules that cannot be loaded mean for a goal. Their keys are unknown, not gone: they stay
 * for the grace period, even those that a good rule shares, and then they leave.
 */
#pragma once

#include "decide/goal.h"

/* Overrules the bids for those keys, and sets goal->expires. The goal must have a Node. */
void holds_apply(struct goal *goal);

/* Whether nothing is known of the file: it is broken as a whole, or its source is. */
bool holds_is_unreadable(const struct ruleset *ruleset, const char *path);
bool holds_is_in_grace(const struct goal *goal, const struct broken_file *broken);
/* Whether a rule that it would have had is required on this Node. */
bool holds_is_required(const struct goal *goal, const struct broken_file *broken);
