/*
 * Whether the host's file system can be seen at a path. A pod has only the parts that were mounted
 * under --host-root, and to find nothing anywhere else says nothing about the host.
 */
#pragma once

#include "base/strmap.h"
#include "base/text.h"

struct cover {
	char *why_hidden; /* NULL if the path can be seen; the caller frees it */
	bool can_vanish;  /* the host can delete what is mounted there, and no event would tell */
};

/* The lines of mountinfo, as keys. The kernel answers from memory, so this cannot block. */
struct strmap mounts_read_table(void);
/* The caller frees it. */
char *mounts_point_of(const char *line);

/* Adds, as "MAJOR:MINOR", the devices of 9p mounts. To statfs(), those pose as the server's disk.
 */
void mounts_list_9p(struct strv *devices);

/* The path is the host's, and has no links in it. */
struct cover mounts_find_cover(const char *root, const char *path);
