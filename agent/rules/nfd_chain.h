/* What imported rules mean for each other, since each can read the output of those before it. */
#pragma once

#include "rules/ruleset.h"

/* Call it with all rules in their final order, and before the ruleset is indexed. */
void nfd_chain_rules(struct ruleset *ruleset);
