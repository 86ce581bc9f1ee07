/*
 * The part of Go's text/template that NodeFeatureRules use, as a tree. docs/migration.md lists
 * it, and decide/render.h runs it. A template owns all of its pieces.
 */
#pragma once

#include "base/text.h"

#define TEMPLATE_MAX_SIZE ((size_t)64 * 1024)
#define TEMPLATE_MAX_DEPTH 32

enum template_function {
	FUNCTION_LEN,
	FUNCTION_INDEX,
	FUNCTION_AND,
	FUNCTION_OR,
	FUNCTION_NOT,
	FUNCTION_EQ,
	FUNCTION_NE,
	FUNCTION_LT,
	FUNCTION_LE,
	FUNCTION_GT,
	FUNCTION_GE,
	/* These are Sprig's. */
	FUNCTION_LOWER,
	FUNCTION_UPPER,
	FUNCTION_REPLACE,
	FUNCTION_COUNT,
};

/* What a piece's members mean depends on its kind. */
enum piece_kind {
	/* Statements. */
	PIECE_SEQUENCE, /* of the children */
	PIECE_TEXT,
	PIECE_PRINT,   /* the child's value */
	PIECE_DECLARE, /* the variable `text`, as the child's value */
	PIECE_ASSIGN,
	PIECE_IF, /* these three have a value, a body and perhaps an else as children */
	PIECE_WITH,
	PIECE_RANGE, /* `text` and `key` name its variables, if it has any */

	/* Values. */
	PIECE_DOT,
	PIECE_VARIABLE, /* `text`, with its dollar sign */
	PIECE_STRING,
	PIECE_NUMBER,
	PIECE_TRUTH,
	PIECE_FIELD, /* the member `text` of the child */
	PIECE_CALL,  /* with the children as arguments */
};

struct piece {
	enum piece_kind kind;
	char *text, *key;
	long long number;
	enum template_function function;
	VECTOR(struct piece *) children;
	unsigned height; /* of a value: the levels below it */
};

struct template
{
	char *source;
	struct piece *root;
	VECTOR(struct piece *) pieces;
};

extern const char *const template_function_names[FUNCTION_COUNT];

enum template_fault {
	TEMPLATE_SOUND,
	TEMPLATE_INVALID,     /* Go would refuse it too */
	TEMPLATE_UNSUPPORTED, /* Go may take it */
};

/* Unless it is sound, *error says why. The caller clears the template either way. */
enum template_fault template_parse(struct template *template, const char *source, char **error);
void template_clear(struct template *template);

/* For each line of output: its key as a glob, with a * wherever the data decide. */
void template_list_keys(const char *source, struct strv *globs);
