#include "rules/template_lexer.h"

#include <ctype.h>

#define SPACE " \t\r\n"
#define NAME ALPHANUMERIC "_"

bool token_is(struct token token, enum token_kind kind, const char *text)
{
	return token.kind == kind && token.length == strlen(text) &&
	       strncmp(token.text, text, token.length) == 0;
}

static bool is_space(char c)
{
	return c && strchr(SPACE, c);
}

/* The space tells a trim marker from the sign of a number. */
static bool opens_with_trim(const char *text)
{
	return text_starts_with(text, "{{-") && is_space(text[3]);
}

static struct token take(struct lexer *lexer, enum token_kind kind, size_t length)
{
	struct token token = { kind, lexer->next, length };

	lexer->next += length;
	return token;
}

static struct token take_text(struct lexer *lexer)
{
	const char *action = strstr(lexer->next, "{{");
	size_t length = action ? (size_t)(action - lexer->next) : strlen(lexer->next);
	struct token token = take(lexer, TOKEN_TEXT, length);

	while (opens_with_trim(lexer->next) && token.length &&
	       is_space(token.text[token.length - 1]))
		token.length--;
	return token;
}

/* False if no action ends here. */
static bool close_action(struct lexer *lexer)
{
	const char *after_space = lexer->next + strspn(lexer->next, SPACE);

	if (text_starts_with(after_space, "}}")) {
		lexer->next = after_space + strlen("}}");
	} else if (after_space > lexer->next && text_starts_with(after_space, "-}}")) {
		lexer->next = after_space + strlen("-}}");
		lexer->next += strspn(lexer->next, SPACE);
	} else {
		return false;
	}
	lexer->in_action = false;
	return true;
}

static struct token open_action(struct lexer *lexer)
{
	struct token token = take(lexer, TOKEN_OPEN_ACTION, opens_with_trim(lexer->next) ? 4 : 2);

	lexer->in_action = true;
	if (!text_starts_with(lexer->next, "/*"))
		return token;

	const char *end = strstr(lexer->next + strlen("/*"), "*/");

	if (end)
		lexer->next = end + strlen("*/");
	return take(lexer, end && close_action(lexer) ? TOKEN_TEXT : TOKEN_INVALID, 0);
}

static struct token take_string(struct lexer *lexer)
{
	const char quote = *lexer->next;
	const char *end = lexer->next + 1;

	for (; *end && *end != quote; end++) {
		if (quote == '"' && *end == '\n')
			break;
		end += quote == '"' && *end == '\\' && end[1];
	}
	if (*end != quote)
		return take(lexer, TOKEN_INVALID, 1);
	return take(lexer, TOKEN_STRING, (size_t)(end + 1 - lexer->next));
}

static struct token take_in_action(struct lexer *lexer)
{
	const char *at = lexer->next;

	if (!*at)
		return take(lexer, TOKEN_END, 0);
	if (*at == '"' || *at == '`')
		return take_string(lexer);
	if (*at == '$')
		return take(lexer, TOKEN_VARIABLE, 1 + strspn(at + 1, NAME));
	if (isdigit((unsigned char)at[strchr("+-.", *at) ? 1 : 0]))
		return take(lexer, TOKEN_NUMBER, 1 + strspn(at + 1, NAME "."));
	if (*at == '.')
		return take(lexer, strspn(at + 1, NAME) ? TOKEN_FIELD : TOKEN_DOT,
			    1 + strspn(at + 1, NAME));
	if (strspn(at, NAME))
		return take(lexer, TOKEN_WORD, strspn(at, NAME));
	if (text_starts_with(at, ":="))
		return take(lexer, TOKEN_SIGN, 2);
	return take(lexer, strchr("()|,=", *at) ? TOKEN_SIGN : TOKEN_INVALID, 1);
}

struct token lexer_next(struct lexer *lexer)
{
	if (!lexer->in_action && !*lexer->next)
		return take(lexer, TOKEN_END, 0);
	if (!lexer->in_action)
		return text_starts_with(lexer->next, "{{") ? open_action(lexer) : take_text(lexer);
	if (close_action(lexer))
		return (struct token){ TOKEN_CLOSE_ACTION, "}}", 2 };

	size_t spaces = strspn(lexer->next, SPACE);

	lexer->next += spaces;

	struct token token = take_in_action(lexer);

	token.follows_space = spaces;
	return token;
}
