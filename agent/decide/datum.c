#include "decide/datum.h"

struct datum *datum_new(struct arena *arena, struct datum datum)
{
	struct datum *stored = xcalloc(sizeof(*stored));

	*stored = datum;
	*VECTOR_PUSH(arena->data) = stored;
	return stored;
}

struct datum *datum_text(struct arena *arena, const char *text)
{
	return datum_new(arena, (struct datum){ DATUM_TEXT, text });
}

void datum_set(struct datum *map, const char *key, struct datum *value)
{
	size_t index = VECTOR_SEEK(map->members, key, compare_name_to_item);

	*VECTOR_INSERT(map->members, index) = (struct member){ key, value };
}

void datum_append(struct datum *list, struct datum *value)
{
	VECTOR_PUSH(list->members)->value = value;
}

struct datum *datum_ensure(struct arena *arena, struct datum *map, const char *key,
			   enum datum_kind kind)
{
	const struct member *member = VECTOR_FIND(map->members, key);

	if (member)
		return member->value;

	struct datum *added = datum_new(arena, (struct datum){ kind });

	datum_set(map, key, added);
	return added;
}

void *arena_keep(struct arena *arena, void *block)
{
	*VECTOR_PUSH(arena->blocks) = block;
	return block;
}

void arena_clear(struct arena *arena)
{
	FOREACH(datum, arena->data) {
		free((*datum)->members.items);
		free(*datum);
	}
	FOREACH(block, arena->blocks)
		free(*block);
	free(arena->data.items);
	free(arena->blocks.items);
	*arena = (struct arena){};
}
