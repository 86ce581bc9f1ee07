/*
 * sysfs attributes, with "absent" told from "unreadable". libudev's own reader caches, takes no
 * globs and does not reach modules.
 */
#pragma once

#include "facts/facts.h"

/* The trimmed value, for the caller to free, or NULL if there is none. Or a negative errno. */
int sysfs_read(const char *directory, const char *name, char **value);

/* Stores one attribute, or all that a glob matches. */
void sysfs_read_into(struct readings *readings, const char *directory, const char *pattern);

/* Why this directory of /sys cannot be believed to be empty, or NULL. The caller frees it. */
char *sysfs_distrust(const char *directory);
