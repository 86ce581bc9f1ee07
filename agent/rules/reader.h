/* What the readers of both rule formats share. */
#pragma once

#include "base/fields.h"
#include "rules/ruleset.h"

#define MAX_FILE_SIZE (4 * MIB)
#define MAX_FILES 1000
#define MAX_RULES 10000
#define MAX_CHECKS 256

/* A new check at the end of one of the rule's lists, or NULL once the rule has too many. */
struct check *add_check(struct problems *problems, const struct tree_node *at, struct rule *rule,
			struct checks *list, enum check_kind kind);

/* Reports it, and returns false, if the values do not suit the operation. */
bool prepare_expression(struct problems *problems, const struct tree_node *at,
			struct expression *expression);

/* The caller frees these. A module's name comes back with '_' for '-', or as NULL. */
char *module_name_from(const char *text);
char *origin_of(const struct problems *problems, const struct tree_node *node);
