/* What the sources of sets of named values share. */
#pragma once

#include "probes/source.h"

/*
 * Takes the descriptor of a file of KEY=VALUE lines, which may be gzipped. Stores the keys that
 * start with the prefix, without it, and only those that the inquiry names.
 */
void read_assignments(const struct inquiry *inquiry, struct fact_set *set, int fd,
		      const char *prefix);
