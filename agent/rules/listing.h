/*
 * The rule files of one source, as text: a directory, a single file, or a namespace's ConfigMaps.
 * Whoever reads a source fills one in, and the catalogue decides what is in force. A zeroed
 * listing is pending. It owns all that it holds.
 */
#pragma once

#include "base/text.h"

enum listing_state {
	LISTING_PENDING, /* no answer yet, which holds its rules' keys with no deadline */
	LISTING_COMPLETE,
	LISTING_FAILED,
};

struct rule_text {
	char *name;	/* the listing's name, or that, a '/' and more */
	char *identity; /* if set, texts with the same one are one file, and count once */
	struct buffer text;
	char *error; /* why it could not be read */
};

struct rule_listing {
	char *name;
	enum listing_state state;
	char *error;	  /* with LISTING_FAILED */
	bool is_optional; /* the failure is no error, unless the source has had files */
	/*
	 * Its files are other teams'. They lose a clash with any other source's, and one that is
	 * broken affects the condition and the taint only if it has a required rule.
	 */
	bool is_secondary;
	VECTOR(struct rule_text) texts;
	struct strv warnings;
};

/* Copies both. The text that it returns is valid until the next call. */
struct rule_text *rule_listing_add(struct rule_listing *listing, const char *name,
				   const char *bytes, size_t length);
bool rule_listing_equal(const struct rule_listing *a, const struct rule_listing *b);
void rule_listing_clear(struct rule_listing *listing);

/* Whether the path is the source itself, or a file of it. */
bool source_has_file(const char *source, const char *path);
bool same_bytes(const struct buffer *a, const struct buffer *b);
