/* Facts as JSON, for `facts` and `probe --facts`. docs/rules.md describes the format. */
#pragma once

#include "base/file.h"
#include "base/tree.h"
#include "facts/facts.h"

#define RECORDING_MAX_SIZE (16 * MIB)

/* The caller frees it. */
char *recording_write(const struct facts *facts);

/* The caller clears the facts, after an error too. */
void recording_read(const char *text, size_t length, struct facts *facts,
		    struct problems *problems);
