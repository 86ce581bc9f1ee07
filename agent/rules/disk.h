/* Finds rule files on disk and reads them. It can block, so the daemon runs it in a helper. */
#pragma once

#include "base/wire.h"
#include "rules/listing.h"

/* What a rule file in a directory is called. It ends with NULL. */
extern const char *const rule_file_patterns[];

struct rule_sources {
	struct strv paths; /* files and directories */
	bool optional;	   /* they are only the default, and need not exist */
	bool builtin;
};

/* Whether an entry of this name in a directory is read. */
bool disk_is_rule_file(const char *name);

/* Reads a file or a directory. The caller clears the listing. */
struct rule_listing disk_read(const char *path, bool is_optional);

/* Whether the path names one of this process's descriptors, as in `--rules <(...)`. */
bool disk_is_descriptor(const char *path);

/* A listing on its way from a helper. */
void disk_pack(struct buffer *buffer, const struct rule_listing *listing);
struct rule_listing disk_unpack(struct wire *wire);
