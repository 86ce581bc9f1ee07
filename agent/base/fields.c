#include "base/fields.h"

#include <strings.h>

static struct tree_entries within_limit(struct problems *problems, const struct tree_node *node,
					const char *what, struct tree_entries entries, size_t limit)
{
	if (entries.count <= limit)
		return entries;
	problem_error(problems, node, "%s has %zu entries; the limit is %zu", what, entries.count,
		      limit);
	return (struct tree_entries){};
}

struct tree_entries read_map(struct problems *problems, const struct tree_node *node,
			     const char *what, size_t limit)
{
	if (!node || node->is_null)
		return (struct tree_entries){};
	if (node->kind != TREE_MAP) {
		problem_error(problems, node, "%s must be a mapping, written as \"key: value\"",
			      what);
		return (struct tree_entries){};
	}
	return within_limit(problems, node, what,
			    (struct tree_entries){ node->entries.items, node->entries.count },
			    limit);
}

struct tree_entries read_list(struct problems *problems, const struct tree_node *node,
			      const char *what, size_t limit)
{
	return within_limit(problems, node, what, tree_items(node), limit);
}

static int index_of(const char *name, const char *const *names)
{
	for (int i = 0; names[i]; i++)
		if (text_equal(name, names[i]))
			return i;
	return -1;
}

bool read_keys(struct problems *problems, const struct tree_node *node, const char *what,
	       const char *const *keys)
{
	if (node->kind != TREE_MAP) {
		problem_error(problems, node, "%s must be a mapping, with keys such as \"%s\"",
			      what, keys[0]);
		return false;
	}
	FOREACH(entry, node->entries) {
		const char *key = entry->key->text;

		if (text_equal(key, "machineSelector"))
			problem_error(problems, entry->key,
				      "machineSelector is not supported: select Nodes by their "
				      "labels with nodeSelector");
		else if (index_of(key, keys) < 0)
			problem_error(problems, entry->key,
				      "unknown key \"%s\" in %s; did you mean \"%s\"?", key, what,
				      text_nearest(key, keys));
	}
	return true;
}

const char *read_scalar(struct problems *problems, const struct tree_node *node, const char *what)
{
	if (node && !node->text)
		problem_error(problems, node, "%s must be a single value, not a %s", what,
			      node->kind == TREE_LIST ? "list" : "mapping");
	return node ? node->text : NULL;
}

const char *read_text(struct problems *problems, const struct tree_node *node, const char *what)
{
	const char *text = read_scalar(problems, node, what);

	if (!text || *text)
		return text;
	problem_error(problems, node, "%s is empty", what);
	return NULL;
}

const char *read_required(struct problems *problems, const struct tree_node *map, const char *key)
{
	const struct tree_node *node = tree_get(map, key);

	if (!node)
		problem_error(problems, map, "\"%s\" is missing", key);
	return read_text(problems, node, key);
}

bool read_bool(struct problems *problems, const struct tree_node *node, const char *what,
	       bool fallback)
{
	const char *text = read_text(problems, node, what);
	bool value = fallback;

	if (text && !text_to_bool(text, &value))
		problem_error(problems, node, "%s must be true or false, not \"%s\"", what, text);
	return value;
}

int read_choice(struct problems *problems, const struct tree_node *node, const char *what,
		const char *const *names)
{
	const char *text = read_text(problems, node, what);
	int index = text ? index_of(text, names) : -1;

	if (text && index < 0)
		problem_error(problems, node, "unknown %s \"%s\"; did you mean \"%s\"?", what, text,
			      text_nearest(text, names));
	return index;
}

void read_values(struct problems *problems, const struct tree_node *node, const char *what,
		 struct strv *values)
{
	struct tree_entries items = read_list(problems, node, what, MAX_ENTRIES);

	FOREACH(item, items) {
		const char *text = read_scalar(problems, item->value, what);

		if (text)
			strv_add(values, text);
	}
}

char *hex_from(const char *text)
{
	const char *digits = strncasecmp(text, "0x", 2) == 0 ? text + 2 : text;

	return text_only(digits, DIGITS "abcdefABCDEF") ? text_lower(xstrdup(digits)) : NULL;
}
