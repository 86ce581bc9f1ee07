/*
 * The host's files, which a container sees under --host-root. Paths are resolved here, a step at
 * a time, so that a symbolic link means what it does on the host and cannot lead out of the root.
 */
#pragma once

#include "base/file.h"

struct resolution {
	const char *root;
	/* If set, called before each name is looked up in a directory. */
	void (*on_step)(void *data, int directory, const char *name);
	void *data;
	/* The path without links, as far as it led, and with any name that was missing. */
	char *reached; /* the caller frees it */
};

/* An O_PATH descriptor, or a negative errno. */
int host_resolve(struct resolution *resolution, const char *path);

/*
 * Opens a file for reading: a descriptor, or a negative errno. -ENOENT says that the host has no
 * such file; after any other failure, *cause says what is wrong, and the caller frees it.
 */
int host_open(const char *root, const char *path, char **cause);

/* The running kernel's module directory, whether or not it exists. The caller frees it. */
char *host_module_directory(const char *root);
