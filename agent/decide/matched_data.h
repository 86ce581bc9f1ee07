/* What a template sees: all that one list of an imported rule's checks matched. */
#pragma once

#include "decide/datum.h"
#include "decide/match.h"
#include "rules/rule.h"

/*
 * A map from each domain to its features, and from each of those to a list. It borrows from the
 * checks, which must hold, and from the scope. NULL if more might match than is known.
 */
const struct datum *matched_data(struct arena *arena, const struct checks *checks,
				 const struct scope *scope);
