/*
 * What can still be made out of a rule file that does not load: which rules and keys it speaks
 * of, whether it requires a rule, and what it skips. None of it is ever run.
 */
#pragma once

#include "rules/ruleset.h"

/* Fills in the last members of `broken`, and adds to `skipped`. */
void salvage_text(struct broken_file *broken, const struct buffer *text, struct strmap *skipped);
/* The same for one rule that is sound in itself. Call salvage_finish() after the last. */
void salvage_rule(struct broken_file *broken, const struct rule *rule);
void salvage_finish(struct broken_file *broken);
