/*
 * Looks for a path or glob under the host root. With an inotify descriptor in the inquiry, the walk
 * watches each directory before it looks inside, so whatever appears or goes later is an event.
 */
#pragma once

#include "probes/source.h"

/* A finding that never reaches the store. Each value is a watch descriptor, '/', and a name. */
#define PATH_WATCHES "watches"

bool path_describe(const struct inquiry *inquiry, struct instance *instance);
void path_read_age(const struct inquiry *inquiry, struct instance *instance);
