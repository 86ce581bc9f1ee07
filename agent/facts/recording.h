/* Facts as JSON, for `facts` and `probe --facts`. docs/trying-rules.md describes the format. */
#pragma once

#include "base/file.h"
#include "base/tree.h"
#include "facts/facts.h"

#define RECORDING_FORMAT 1
#define RECORDING_MAX_SIZE (16 * MIB)

/* The caller frees it. */
char *recording_write(const struct facts *facts);

/* The caller clears the facts, after an error too. */
void recording_read(const char *text, size_t length, struct facts *facts,
		    struct problems *problems);

/* For the reader: what a recording by the first release implies, though it does not say so. */
void recording_infer_loadable(struct instance *module);
void recording_upgrade(struct facts *facts);

/* A set of named values that has a key of its own. Any other set is under "sets". */
struct recorded_values {
	const char *key;
	const char *set;
};

extern const struct recorded_values recorded_values[4];
