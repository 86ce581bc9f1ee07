/* The first step of a goal: which rules are skipped, and which do not select this Node. */
#pragma once

#include "decide/goal.h"

/* Fills in goal->roles. */
void roles_assign(struct goal *goal);
