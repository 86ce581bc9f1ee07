#include "rules/template.h"

#include <stdarg.h>
#include <sys/param.h>

#include "rules/template_lexer.h"

const char *const template_function_names[FUNCTION_COUNT] = {
	[FUNCTION_LEN] = "len",	    [FUNCTION_INDEX] = "index",	    [FUNCTION_AND] = "and",
	[FUNCTION_OR] = "or",	    [FUNCTION_NOT] = "not",	    [FUNCTION_EQ] = "eq",
	[FUNCTION_NE] = "ne",	    [FUNCTION_LT] = "lt",	    [FUNCTION_LE] = "le",
	[FUNCTION_GT] = "gt",	    [FUNCTION_GE] = "ge",	    [FUNCTION_LOWER] = "lower",
	[FUNCTION_UPPER] = "upper", [FUNCTION_REPLACE] = "replace",
};

/* After the first fault the input seems to have ended, so that every loop comes to a stop. */
struct parser {
	struct template *template;
	struct lexer lexer;
	struct token token; /* the next one */
	struct strv variables;
	unsigned depth;
	enum template_fault fault;
	char *error;
};

static void advance(struct parser *parser)
{
	parser->token =
		parser->fault ? (struct token){ TOKEN_END, "" } : lexer_next(&parser->lexer);
}

PRINTF(3, 4)
static void refuse(struct parser *parser, enum template_fault fault, const char *format, ...)
{
	va_list args;

	if (parser->fault)
		return;
	va_start(args, format);
	parser->error = xvasprintf(format, args);
	va_end(args);
	parser->fault = fault;
	advance(parser);
}

static char *token_text(struct token token)
{
	return xstrndup(token.text, token.length);
}

static void refuse_token(struct parser *parser)
{
	struct token token = parser->token;

	/* Go also has characters in single quotes, and names that are not ASCII. */
	if (token.kind == TOKEN_INVALID && (*token.text == '\'' || *token.text & 0x80))
		refuse(parser, TEMPLATE_UNSUPPORTED, "the text %.20s", token.text);
	else if (token.kind == TOKEN_END)
		refuse(parser, TEMPLATE_INVALID, "it ends where a }} or an {{ end }} is missing");
	else
		refuse(parser, TEMPLATE_INVALID, "unexpected \"%.20s\"", token.text);
}

static bool accept(struct parser *parser, enum token_kind kind, const char *text)
{
	if (!token_is(parser->token, kind, text))
		return false;
	advance(parser);
	return true;
}

static void expect(struct parser *parser, enum token_kind kind, const char *text)
{
	if (!accept(parser, kind, text))
		refuse_token(parser);
}

static struct piece *add_piece(struct parser *parser, enum piece_kind kind, char *text)
{
	struct piece *piece = xcalloc(sizeof(*piece));

	*piece = (struct piece){ kind, text };
	*VECTOR_PUSH(parser->template->pieces) = piece;
	return piece;
}

static struct piece *adopt(struct parser *parser, struct piece *parent, struct piece *child)
{
	*VECTOR_PUSH(parent->children) = child;
	parent->height = MAX(parent->height, child->height + 1);
	if (parent->height > 4 * TEMPLATE_MAX_DEPTH)
		refuse(parser, TEMPLATE_UNSUPPORTED, "so long a chain of fields or commands");
	return parent;
}

static void descend(struct parser *parser)
{
	if (++parser->depth > TEMPLATE_MAX_DEPTH)
		refuse(parser, TEMPLATE_UNSUPPORTED, "more than %d levels of nesting",
		       TEMPLATE_MAX_DEPTH);
}

static struct piece *parse_string(struct parser *parser)
{
	static const char escapes[] = "\\\"nt", meanings[] = "\\\"\n\t";
	struct token token = parser->token;
	struct buffer text = {};

	for (const char *c = token.text + 1; c < token.text + token.length - 1; c++) {
		if (*c != '\\' || *token.text == '`')
			buffer_add(&text, c, 1);
		else if (strchr(escapes, *++c))
			buffer_add(&text, &meanings[strchr(escapes, *c) - escapes], 1);
		else
			refuse(parser, TEMPLATE_UNSUPPORTED, "the escape \\%c", *c);
	}
	return add_piece(parser, PIECE_STRING, buffer_take(&text));
}

static struct piece *parse_number(struct parser *parser)
{
	struct piece *piece = add_piece(parser, PIECE_NUMBER, token_text(parser->token));
	const char *digits = piece->text + strspn(piece->text, "+-");
	bool is_octal = digits[0] == '0' && digits[1];

	if (is_octal || !text_to_integer(piece->text, &piece->number))
		refuse(parser, TEMPLATE_UNSUPPORTED, "the number %.20s", piece->text);
	return piece;
}

static struct piece *parse_variable(struct parser *parser)
{
	struct piece *piece = add_piece(parser, PIECE_VARIABLE, token_text(parser->token));

	if (!text_equal(piece->text, "$") && !strv_contains(&parser->variables, piece->text))
		refuse(parser, TEMPLATE_INVALID, "the variable %.40s is not defined", piece->text);
	return piece;
}

static struct piece *parse_word(struct parser *parser)
{
	struct piece *piece = add_piece(parser, PIECE_CALL, token_text(parser->token));

	if (text_equal(piece->text, "true") || text_equal(piece->text, "false")) {
		piece->kind = PIECE_TRUTH;
		piece->number = text_equal(piece->text, "true");
		return piece;
	}
	for (; piece->function < FUNCTION_COUNT; piece->function++)
		if (text_equal(piece->text, template_function_names[piece->function]))
			return piece;
	refuse(parser, TEMPLATE_UNSUPPORTED, "\"%.40s\"", piece->text);
	return piece;
}

static struct piece *parse_pipeline(struct parser *parser);

/* It stops at the operand's last token. */
static struct piece *parse_simple_operand(struct parser *parser)
{
	struct token token = parser->token;

	if (token.kind == TOKEN_STRING)
		return parse_string(parser);
	if (token.kind == TOKEN_NUMBER)
		return parse_number(parser);
	if (token.kind == TOKEN_VARIABLE)
		return parse_variable(parser);
	if (token.kind == TOKEN_WORD)
		return parse_word(parser);
	if (token.kind != TOKEN_DOT)
		refuse_token(parser);
	return add_piece(parser, PIECE_DOT, NULL);
}

static struct piece *parse_field_of(struct parser *parser, struct piece *value)
{
	char *name = xstrndup(parser->token.text + 1, parser->token.length - 1);

	advance(parser);
	return adopt(parser, add_piece(parser, PIECE_FIELD, name), value);
}

static struct piece *parse_operand(struct parser *parser)
{
	struct piece *value;

	if (parser->token.kind == TOKEN_FIELD) {
		value = parse_field_of(parser, add_piece(parser, PIECE_DOT, NULL));
	} else if (accept(parser, TOKEN_SIGN, "(")) {
		descend(parser);
		value = parse_pipeline(parser);
		parser->depth--;
		expect(parser, TOKEN_SIGN, ")");
	} else {
		value = parse_simple_operand(parser);
		advance(parser);
	}
	while (parser->token.kind == TOKEN_FIELD && !parser->token.follows_space)
		value = parse_field_of(parser, value);
	return value;
}

static bool ends_command(struct token token)
{
	return token.kind == TOKEN_END || token.kind == TOKEN_CLOSE_ACTION ||
	       token_is(token, TOKEN_SIGN, ")") || token_is(token, TOKEN_SIGN, "|");
}

/* What comes down the pipe, if anything, is the last argument. */
static struct piece *parse_command(struct parser *parser, struct piece *piped)
{
	bool is_word = parser->token.kind == TOKEN_WORD;
	struct piece *command = parse_operand(parser);

	if (!is_word || command->kind != PIECE_CALL) {
		if (piped || !ends_command(parser->token))
			refuse(parser, TEMPLATE_INVALID, "only a function can be given a value");
		return command;
	}
	while (!ends_command(parser->token)) {
		if (!parser->token.follows_space)
			refuse_token(parser);
		adopt(parser, command, parse_operand(parser));
	}
	return piped ? adopt(parser, command, piped) : command;
}

static struct piece *parse_pipeline(struct parser *parser)
{
	struct piece *value = parse_command(parser, NULL);

	while (accept(parser, TOKEN_SIGN, "|"))
		value = parse_command(parser, value);
	return value;
}

/* Takes "$name SIGN" if that comes next, and returns the name for the caller to free. */
static char *accept_variable_before(struct parser *parser, const char *sign)
{
	struct lexer ahead = parser->lexer;
	struct token variable = parser->token;

	if (variable.kind != TOKEN_VARIABLE || !token_is(lexer_next(&ahead), TOKEN_SIGN, sign))
		return NULL;
	advance(parser);
	advance(parser);
	return token_text(variable);
}

static void forget_variables(struct parser *parser, size_t kept)
{
	while (parser->variables.count > kept)
		free(parser->variables.items[--parser->variables.count]);
}

static struct piece *parse_sequence(struct parser *parser);

/* From after its keyword to after its {{ end }}. */
static struct piece *parse_block(struct parser *parser, enum piece_kind kind)
{
	struct piece *block = add_piece(parser, kind, NULL);
	size_t outer_variables = parser->variables.count;

	descend(parser);
	block->key = kind == PIECE_RANGE ? accept_variable_before(parser, ",") : NULL;
	block->text = accept_variable_before(parser, ":=");
	if (block->key && !block->text)
		refuse_token(parser);
	adopt(parser, block, parse_pipeline(parser));
	expect(parser, TOKEN_CLOSE_ACTION, "}}");
	if (block->key)
		strv_add(&parser->variables, block->key);
	if (block->text)
		strv_add(&parser->variables, block->text);
	adopt(parser, block, parse_sequence(parser));

	bool has_else = accept(parser, TOKEN_WORD, "else");
	const char *own_keyword = kind == PIECE_IF ? "if" : "with";

	/* A chain of `else if` has one end for all. */
	if (has_else && kind != PIECE_RANGE && accept(parser, TOKEN_WORD, own_keyword)) {
		adopt(parser, block, parse_block(parser, kind));
	} else {
		if (has_else) {
			expect(parser, TOKEN_CLOSE_ACTION, "}}");
			adopt(parser, block, parse_sequence(parser));
		}
		expect(parser, TOKEN_WORD, "end");
		expect(parser, TOKEN_CLOSE_ACTION, "}}");
	}
	forget_variables(parser, outer_variables);
	parser->depth--;
	return block;
}

static struct piece *parse_plain_action(struct parser *parser)
{
	struct piece *action =
		add_piece(parser, PIECE_DECLARE, accept_variable_before(parser, ":="));

	if (!action->text) {
		action->text = accept_variable_before(parser, "=");
		action->kind = action->text ? PIECE_ASSIGN : PIECE_PRINT;
	}
	adopt(parser, action, parse_pipeline(parser));
	expect(parser, TOKEN_CLOSE_ACTION, "}}");
	if (action->kind == PIECE_DECLARE)
		strv_add(&parser->variables, action->text);
	return action;
}

static struct piece *parse_action(struct parser *parser)
{
	if (accept(parser, TOKEN_WORD, "if"))
		return parse_block(parser, PIECE_IF);
	if (accept(parser, TOKEN_WORD, "with"))
		return parse_block(parser, PIECE_WITH);
	if (accept(parser, TOKEN_WORD, "range"))
		return parse_block(parser, PIECE_RANGE);
	return parse_plain_action(parser);
}

static bool ends_sequence(struct token token)
{
	return token_is(token, TOKEN_WORD, "end") || token_is(token, TOKEN_WORD, "else");
}

/* It stops at the end of the input, or at the keyword `end` or `else`. */
static struct piece *parse_sequence(struct parser *parser)
{
	struct piece *sequence = add_piece(parser, PIECE_SEQUENCE, NULL);

	while (parser->token.kind != TOKEN_END) {
		struct token token = parser->token;

		if (token.kind == TOKEN_INVALID)
			refuse(parser, TEMPLATE_INVALID, "a comment does not end with */}}");
		advance(parser);
		if (token.kind == TOKEN_TEXT)
			adopt(parser, sequence, add_piece(parser, PIECE_TEXT, token_text(token)));
		else if (ends_sequence(parser->token))
			break;
		else
			adopt(parser, sequence, parse_action(parser));
	}
	return sequence;
}

enum template_fault template_parse(struct template *template, const char *source, char **error)
{
	*template = (struct template){ xstrdup(source) };

	struct parser parser = { template, { template->source } };

	if (strlen(source) > TEMPLATE_MAX_SIZE)
		refuse(&parser, TEMPLATE_INVALID, "it is larger than the limit of %zu KiB",
		       TEMPLATE_MAX_SIZE / 1024);
	advance(&parser);
	template->root = parse_sequence(&parser);
	if (parser.token.kind != TOKEN_END)
		refuse_token(&parser);
	strv_clear(&parser.variables);
	*error = parser.error;
	return parser.fault;
}

void template_clear(struct template *template)
{
	FOREACH(piece, template->pieces) {
		free((*piece)->text);
		free((*piece)->key);
		free((*piece)->children.items);
		free(*piece);
	}
	free(template->pieces.items);
	free(template->source);
	*template = (struct template){};
}

static bool prints_nothing(struct token first)
{
	static const char *const keywords[] = { "range", "if", "with", "else", "end" };

	for (size_t i = 0; i < ARRAY_SIZE(keywords); i++)
		if (token_is(first, TOKEN_WORD, keywords[i]))
			return true;
	return false;
}

/* From the tokens alone, so that it works for a template that cannot be parsed. */
void template_list_keys(const char *source, struct strv *globs)
{
	CLEANUP(buffer_clear) struct buffer sketch = {};
	CLEANUP(strv_clear) struct strv lines = {};
	struct lexer lexer = { source };

	for (struct token token; (token = lexer_next(&lexer)).kind != TOKEN_END;) {
		struct lexer ahead = lexer;

		if (token.kind == TOKEN_TEXT)
			buffer_add(&sketch, token.text, token.length);
		if (token.kind != TOKEN_OPEN_ACTION)
			continue;

		/* Within a line, even a block's edge may change how the key goes on. */
		const char *last = sketch.length ? strrchr(sketch.text, '\n') : NULL;
		const char *line = last ? last + 1 : text_or(sketch.text, "");

		if (!prints_nothing(lexer_next(&ahead)) || line[strspn(line, " \t")])
			buffer_add(&sketch, "*", 1);
	}
	strv_split(&lines, sketch.text, "\n");
	FOREACH(line, lines)
		if (strchr(*line, '='))
			strv_take(globs, xstrndup(*line, strcspn(*line, "=")));
}
