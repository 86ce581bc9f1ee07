/* Hashes of what rules mean, so that another layout of the same rule does not count as an edit. */
#pragma once

#include "rules/rule.h"

uint64_t clause_digest(const struct clause *clause);
uint64_t rule_digest(const struct rule *rule);
