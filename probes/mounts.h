/*
 * Whether the host's file system can be seen at a path. A pod has only the parts that were mounted
 * under --host-root, and to find nothing anywhere else says nothing about the host.
 */
#pragma once

#include "base/text.h"

struct cover {
	char *why_hidden; /* NULL if the path can be seen; the caller frees it */
	bool can_vanish;  /* the host can delete what is mounted there, and no event would tell */
};

/* Adds, as "MAJOR:MINOR", the devices of 9p mounts. To statfs(), those pose as the server's disk.
 */
void mounts_list_9p(struct strv *devices);

/* The path is the host's, and has no links in it. */
struct cover mounts_find_cover(const char *root, const char *path);
