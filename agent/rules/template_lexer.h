/* Splits a template into plain text and the tokens of its actions. A token points into the source.
 */
#pragma once

#include "base/text.h"

enum token_kind {
	TOKEN_END,
	TOKEN_INVALID,
	TOKEN_TEXT, /* already trimmed as its neighbours ask */
	TOKEN_OPEN_ACTION,
	TOKEN_CLOSE_ACTION,
	TOKEN_WORD,
	TOKEN_DOT,
	TOKEN_FIELD,	/* with its dot */
	TOKEN_VARIABLE, /* with its dollar sign */
	TOKEN_NUMBER,
	TOKEN_STRING, /* with its quotes */
	TOKEN_SIGN,   /* one of ( ) | , = := */
};

struct token {
	enum token_kind kind;
	const char *text;
	size_t length;
	bool follows_space;
};

struct lexer {
	const char *next;
	bool in_action;
};

/* Comments are passed over. */
struct token lexer_next(struct lexer *lexer);
bool token_is(struct token token, enum token_kind kind, const char *text);
