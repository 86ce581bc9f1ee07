/* The values that a native rule compares facts with: reading them, and putting them in words. */
#pragma once

#include "rules/reader.h"

#define MAX_PATH_DEPTH 32

/* Within the limits of length and depth, and without "..". */
bool is_plain_path(const char *path);

/* Reports it, and returns false, unless the text can name an attribute or a parameter. */
bool check_attribute_name(struct problems *problems, const struct tree_node *at, const char *name);

/* Warns of a value that is valid, but could hardly match as its author meant it to. */
void warn_of_typed_text(struct problems *problems, const struct tree_node *at, const char *text);

/* Each of these adds tests to the term, and says in the check what is expected. */
void read_version(struct problems *problems, const struct tree_node *node, struct check *check,
		  struct term *term, const char *key);
void read_settings(struct problems *problems, const struct tree_node *node, const char *what,
		   struct check *check, struct term *term);

/* Adds a phrase to what the check expects. */
void check_expect(struct check *check, const char *format, ...) PRINTF(2, 3);
void check_expect_values(struct check *check, const char *title, const char *joint,
			 const struct strv *values);
