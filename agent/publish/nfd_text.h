/* The text of the features file, to and from a stand-in for a Node that has only its labels. */
#pragma once

#include "base/duration.h"
#include "decide/node.h"

/* The text may be NULL. A file that has expired gives no labels. */
struct node *nfd_text_parse(const char *text, time_t now);
/* The state goes in a comment, if it is wanted and there is room. The caller frees the text. */
char *nfd_text_format(const struct node *node, bool with_state, time_t expiry);

/* Lists every label as owned, since the file has no other writer. */
void nfd_text_own_labels(struct node *node);
/* The size of the text without the state, and what one label adds to it. */
size_t nfd_text_size(const struct node *node);
size_t nfd_text_line_size(const char *key, const char *value);
