/*
 * JSON's grammar, as RFC 8259 has it. Neither library can stand in: json-c gives no positions,
 * and version 0.18 refuses all non-ASCII text in its strict mode; libyaml refuses or misreads
 * some valid JSON. Nothing here allocates, and a token points into the text.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A Node's managedFields nest deeper than json-c's default of 32. */
#define JSON_MAX_DEPTH 128

enum json_token_kind {
	JSON_END,
	JSON_INVALID,
	JSON_OBJECT_START,
	JSON_OBJECT_END,
	JSON_ARRAY_START,
	JSON_ARRAY_END,
	JSON_COLON,
	JSON_COMMA,
	JSON_STRING,  /* with its quotes and escapes */
	JSON_LITERAL, /* a number, true, false or null */
};

struct json_token {
	enum json_token_kind kind;
	const char *text;
	size_t length;
};

/* What is left to read. */
struct json_scanner {
	const char *next;
	const char *end;
};

struct json_token json_scan(struct json_scanner *scanner);

/* Whether the text is exactly one value. Bytes above 0x7f pass as they are. */
bool json_is_valid(const char *text, size_t length);
