/* What a recording holds beyond what today's rules ask for. */
#pragma once

#include "facts/wants.h"

void survey_add_sets(struct wants *wants, enum breadth survey);

/* The attributes of the subsystem's devices that are useful in rules, and harmless to read. */
void survey_add_attributes(const char *subsystem, struct wanted_keys *keys);
