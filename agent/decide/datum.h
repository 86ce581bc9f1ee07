/* The values that a template works on. All of them belong to one arena, and never change. */
#pragma once

#include "base/text.h"

enum datum_kind {
	DATUM_TEXT,
	DATUM_NUMBER,
	DATUM_TRUTH,
	DATUM_LIST,
	DATUM_MAP,
	DATUM_DEFERRED, /* only as a map's member: a fact that is not read until it is asked for */
};

struct member {
	const char *key; /* NULL in a list */
	struct datum *value;
};

struct datum {
	enum datum_kind kind;
	const char *text; /* borrowed, or the arena's */
	long long number;
	VECTOR(struct member) members; /* of a map, sorted by key */

	/* Gives the fact as text, or NULL if it is absent, or sets *is_unknown. */
	struct datum *(*fetch)(const void *context, bool *is_unknown);
	const void *context;
};

/* It starts zeroed. */
struct arena {
	VECTOR(struct datum *) data;
	VECTOR(void *) blocks;
};

struct datum *datum_new(struct arena *arena, struct datum datum);
struct datum *datum_text(struct arena *arena, const char *text);
/* The key is borrowed. */
void datum_set(struct datum *map, const char *key, struct datum *value);
void datum_append(struct datum *list, struct datum *value);
/* The member of that key, which is added as an empty one of this kind if need be. */
struct datum *datum_ensure(struct arena *arena, struct datum *map, const char *key,
			   enum datum_kind kind);

/* The arena will free the block. Returns it. */
void *arena_keep(struct arena *arena, void *block);
void arena_clear(struct arena *arena);
