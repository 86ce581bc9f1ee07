/*
 * Typed values from a YAML tree. Each function reports what is wrong and carries on, so that one
 * run shows every problem. A NULL node is a key that was left out.
 */
#pragma once

#include "base/tree.h"
#include "rules/ruleset.h"

#define MAX_FILE_SIZE (4 * MIB)
#define MAX_FILES 1000
#define MAX_RULES 10000
#define MAX_CHECKS 256
#define MAX_ENTRIES 1024 /* in any other list or mapping */

#define KEYS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Empty if the node is missing, null, or not of this shape. */
struct tree_entries read_map(struct problems *problems, const struct tree_node *node,
			     const char *what, size_t limit);
struct tree_entries read_list(struct problems *problems, const struct tree_node *node,
			      const char *what, size_t limit);

/* False if it is no mapping. Other keys are reported, with the nearest of these. */
bool read_keys(struct problems *problems, const struct tree_node *node, const char *what,
	       const char *const *keys);

/* Borrowed, or NULL. The first two refuse "". */
const char *read_text(struct problems *problems, const struct tree_node *node, const char *what);
const char *read_required(struct problems *problems, const struct tree_node *map, const char *key);
const char *read_scalar(struct problems *problems, const struct tree_node *node, const char *what);

bool read_bool(struct problems *problems, const struct tree_node *node, const char *what,
	       bool fallback);
/* The index of the value among the names, or -1. */
int read_choice(struct problems *problems, const struct tree_node *node, const char *what,
		const char *const *names);
/* One value or a list of them. */
void read_values(struct problems *problems, const struct tree_node *node, const char *what,
		 struct strv *values);

/* Reports it, and returns false, if the values do not suit the operation. */
bool prepare_expression(struct problems *problems, const struct tree_node *at,
			struct expression *expression);

/* The caller frees these. A module's name comes back with '_' for '-', or as NULL. */
char *module_name_from(const char *text);
char *origin_of(const struct problems *problems, const struct tree_node *node);
