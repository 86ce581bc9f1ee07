#include "base/tree.h"

#include <search.h>
#include <sys/param.h>

#include "base/tree_input.h"

struct anchor {
	char *name;
	const struct tree_node *node;
};

struct builder {
	struct tree_input input;
	struct tree *tree;
	struct problems *problems;
	void *anchors; /* a search tree of struct anchor */
	size_t nodes, bytes;
	size_t max_nodes;
	bool has_alias;
	bool stopped;
};

PRINTF(4, 0)
static void add_problem(struct strv *list, const char *file, const struct tree_node *at,
			const char *format, va_list args)
{
	if (list->count == MAX_PROBLEMS)
		strv_take(list, xasprintf("%s: more than %d problems; the rest are not shown", file,
					  MAX_PROBLEMS));
	if (list->count > MAX_PROBLEMS)
		return;

	AUTO_FREE char *cause = xvasprintf(format, args);
	AUTO_FREE char *line =
		at ? xasprintf("%s:%u:%u: %.1000s", file, at->line, at->column, cause)
		   : xasprintf("%s: %.1000s", file, cause);

	strv_add_unique(list, line);
}

void problem_error(struct problems *problems, const struct tree_node *at, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_problem(&problems->errors, problems->file, at, format, args);
	va_end(args);
}

void problem_warning(struct problems *problems, const struct tree_node *at, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_problem(&problems->warnings, problems->file, at, format, args);
	va_end(args);
}

void problems_clear(struct problems *problems)
{
	strv_clear(&problems->errors);
	strv_clear(&problems->warnings);
}

static bool next_event(struct builder *builder, yaml_event_t *event)
{
	if (!builder->stopped)
		builder->stopped = !tree_input_next(&builder->input, event, builder->problems);
	return !builder->stopped;
}

static void grow(struct builder *builder, const struct tree_node *at, size_t nodes, size_t bytes)
{
	builder->nodes += nodes;
	builder->bytes += bytes;
	if (builder->nodes <= builder->max_nodes && builder->bytes <= TREE_MAX_BYTES)
		return;
	problem_error(builder->problems, at, "%sthe file passes the limit of %zu values or %zu MiB",
		      builder->has_alias ? "with its aliases expanded, " : "", builder->max_nodes,
		      TREE_MAX_BYTES >> 20);
	builder->stopped = true;
}

static void descend(struct builder *builder, const struct tree_node *at, unsigned depth)
{
	if (depth <= TREE_MAX_DEPTH)
		return;
	problem_error(builder->problems, at, "nested deeper than the limit of %d levels",
		      TREE_MAX_DEPTH);
	builder->stopped = true;
}

static void anchor_free(void *anchor)
{
	free(((struct anchor *)anchor)->name);
	free(anchor);
}

static void set_anchor(struct builder *builder, const yaml_char_t *name,
		       const struct tree_node *node)
{
	if (!name)
		return;

	struct anchor *anchor = xcalloc(sizeof(*anchor));

	anchor->name = xstrdup((const char *)name);

	struct anchor **stored = must(tsearch(anchor, &builder->anchors, compare_items_by_name));

	if (*stored != anchor)
		anchor_free(anchor);
	(*stored)->node = node;
}

static const struct tree_node *follow_alias(struct builder *builder, const yaml_event_t *event,
					    unsigned depth)
{
	struct anchor wanted = { .name = (char *)event->data.alias.anchor };
	struct anchor **found = tfind(&wanted, &builder->anchors, compare_items_by_name);
	struct tree_node at = tree_position(event->start_mark);

	if (!found) {
		problem_error(
			builder->problems, &at,
			"this alias has no anchor before it; quote a value that starts with *");
		builder->stopped = true;
		return NULL;
	}
	builder->has_alias = true;
	grow(builder, &at, (*found)->node->nodes, (*found)->node->bytes);
	descend(builder, &at, depth + (*found)->node->height);
	return (*found)->node;
}

static int compare_keys(const void *a, const void *b)
{
	return strcmp(((const struct tree_node *)a)->text, ((const struct tree_node *)b)->text);
}

static void keep_node(void *node)
{
}

/* The key that was there first, or NULL if this one is new. */
static const struct tree_node *add_key(void **keys, const struct tree_node *key)
{
	const struct tree_node **stored = tfind(key, keys, compare_keys);

	if (stored)
		return *stored;
	must(tsearch(key, keys, compare_keys));
	return NULL;
}

static void merge(struct builder *builder, struct tree_node *map, void **keys,
		  const struct tree_node *sources)
{
	struct tree_entries list = tree_items(sources);

	FOREACH(source, list) {
		if (source->value->kind != TREE_MAP) {
			problem_error(builder->problems, source->value, "<< merges only mappings");
			continue;
		}
		FOREACH(entry, source->value->entries)
			if (!add_key(keys, entry->key))
				*VECTOR_PUSH(map->entries) = *entry;
	}
}

static const struct tree_node *build(struct builder *builder, unsigned depth);

static void build_map(struct builder *builder, struct tree_node *map, unsigned depth)
{
	const struct tree_node *key, *value, *first, *merged = NULL;
	void *keys = NULL;

	while ((key = build(builder, depth)) && (value = build(builder, depth))) {
		if (!key->text)
			problem_error(builder->problems, key, "a key must be plain text");
		else if ((first = add_key(&keys, key)))
			problem_error(builder->problems, key,
				      "duplicate key \"%s\" (first on line %u)", key->text,
				      first->line);
		else if (key->is_plain && text_equal(key->text, "<<"))
			merged = value;
		else
			*VECTOR_PUSH(map->entries) = (struct tree_entry){ key, value };
	}
	merge(builder, map, &keys, merged);
	tdestroy(keys, keep_node);
}

static void build_scalar(struct builder *builder, struct tree_node *node, const yaml_event_t *event)
{
	const char *text = (const char *)event->data.scalar.value;

	node->text = xstrdup(text);
	node->is_plain = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
	node->is_null =
		node->is_plain && (!*text || text_equal(text, "~") || text_equal(text, "null"));
	if (strlen(text) != event->data.scalar.length)
		problem_error(builder->problems, node, "a value cannot hold a NUL character");
	else if (event->data.scalar.tag && event->data.scalar.tag[0] == '!')
		problem_error(builder->problems, node,
			      "YAML reads a leading ! as a tag; quote the value");
	else if (node->is_plain && text_starts_with(text, NO_BREAK_SPACE))
		problem_error(builder->problems, node, NO_BREAK_ADVICE);
	else if (node->is_plain && text_ends_with(text, NO_BREAK_SPACE))
		problem_warning(
			builder->problems, node,
			"this value ends with a no-break space, which is part of it; remove that");
	grow(builder, node, 0, event->data.scalar.length);
}

static const struct tree_node *build_node(struct builder *builder, const yaml_event_t *event,
					  unsigned depth)
{
	struct tree_node *node = xcalloc(sizeof(*node));
	size_t nodes = builder->nodes, bytes = builder->bytes;
	const struct tree_node *item;

	*node = tree_position(event->start_mark);
	node->self.value = node;
	*VECTOR_PUSH(builder->tree->nodes) = node;
	grow(builder, node, 1, 0);
	descend(builder, node, depth);

	if (event->type == YAML_SCALAR_EVENT) {
		build_scalar(builder, node, event);
		set_anchor(builder, event->data.scalar.anchor, node);
	} else if (event->type == YAML_SEQUENCE_START_EVENT) {
		node->kind = TREE_LIST;
		while ((item = build(builder, depth + 1)))
			VECTOR_PUSH(node->entries)->value = item;
		set_anchor(builder, event->data.sequence_start.anchor, node);
	} else {
		node->kind = TREE_MAP;
		build_map(builder, node, depth + 1);
		set_anchor(builder, event->data.mapping_start.anchor, node);
	}
	FOREACH(entry, node->entries)
		node->height = MAX(node->height, entry->value->height + 1);
	node->nodes = builder->nodes - nodes;
	node->bytes = builder->bytes - bytes;
	return node;
}

/* The next value, or NULL at the end of its container or of the input. */
static const struct tree_node *build(struct builder *builder, unsigned depth)
{
	for (;;) {
		CLEANUP(yaml_event_delete) yaml_event_t event = {};

		if (!next_event(builder, &event))
			return NULL;

		switch (event.type) {
		case YAML_STREAM_START_EVENT:
		case YAML_DOCUMENT_START_EVENT:
		case YAML_DOCUMENT_END_EVENT:
			continue;
		case YAML_ALIAS_EVENT:
			return follow_alias(builder, &event, depth);
		case YAML_SCALAR_EVENT:
		case YAML_SEQUENCE_START_EVENT:
		case YAML_MAPPING_START_EVENT:
			return build_node(builder, &event, depth);
		default:
			return NULL;
		}
	}
}

static bool parse(struct tree *tree, const char *text, size_t length, size_t max_nodes,
		  struct problems *problems)
{
	struct builder builder = { .tree = tree, .problems = problems, .max_nodes = max_nodes };
	const struct tree_node *document;

	tree_input_open(&builder.input, text, length);
	while ((document = build(&builder, 1)))
		if (!document->is_null)
			*VECTOR_PUSH(tree->documents) = document;
	tree_input_close(&builder.input);
	tdestroy(builder.anchors, anchor_free);
	return !builder.stopped;
}

bool tree_parse(struct tree *tree, const char *text, size_t length, struct problems *problems)
{
	return parse(tree, text, length, TREE_MAX_NODES, problems);
}

bool tree_parse_large(struct tree *tree, const char *text, size_t length, struct problems *problems)
{
	size_t shortest_value = strlen("\"\",");

	return parse(tree, text, length, TREE_MAX_NODES + length / shortest_value, problems);
}

void tree_clear(struct tree *tree)
{
	FOREACH(node, tree->nodes) {
		free((*node)->text);
		free((*node)->entries.items);
		free(*node);
	}
	free(tree->nodes.items);
	free(tree->documents.items);
	*tree = (struct tree){};
}

const struct tree_node *tree_get(const struct tree_node *map, const char *key)
{
	if (!map || map->kind != TREE_MAP)
		return NULL;
	FOREACH(entry, map->entries)
		if (text_equal(entry->key->text, key))
			return entry->value;
	return NULL;
}

const char *tree_get_text(const struct tree_node *map, const char *key)
{
	const struct tree_node *node = tree_get(map, key);

	return node && node->text && *node->text && !node->is_null ? node->text : NULL;
}

struct tree_entries tree_items(const struct tree_node *node)
{
	if (!node || node->is_null)
		return (struct tree_entries){};
	if (node->kind == TREE_LIST)
		return (struct tree_entries){ node->entries.items, node->entries.count };
	return (struct tree_entries){ &node->self, 1 };
}
