/* inotify on a set of directories that is rebuilt at each scan, filtered by entry name. */
#pragma once

#include "base/wire.h"

struct watched_directory {
	int descriptor;
	struct strv patterns;
};

struct dirwatch {
	int fd; /* negative if the kernel has no inotify instance to spare; every add then fails */
	bool contents; /* also report writes to files */
	VECTOR(struct watched_directory) directories;
	struct strmap writing; /* files that were written to and not yet closed */
};

void dirwatch_init(struct dirwatch *watch, bool contents);

/* Directories that are not added again between these two stop being watched. */
void dirwatch_begin(struct dirwatch *watch);
int dirwatch_add(struct dirwatch *watch, const char *directory, const char *pattern);
void dirwatch_commit(struct dirwatch *watch);

/* A helper that was lent the descriptor hands its watches over. They replace the earlier ones. */
void dirwatch_pack(struct buffer *buffer, const struct dirwatch *watch);
void dirwatch_unpack(struct dirwatch *watch, struct wire *wire);

/* Empties the queue. True if a watched entry changed. */
bool dirwatch_drain(struct dirwatch *watch);

void dirwatch_clear(struct dirwatch *watch);
