#include "base/json_syntax.h"

#include "base/text.h"

#define HEX_DIGITS DIGITS "abcdefABCDEF"

/* Each of the skip functions moves past what it names, and says whether that was there. */
static bool skip_one_of(struct json_scanner *scanner, const char *characters)
{
	bool found = scanner->next < scanner->end && *scanner->next &&
		     strchr(characters, *scanner->next);

	scanner->next += found;
	return found;
}

static bool skip_run_of(struct json_scanner *scanner, const char *characters)
{
	bool found = false;

	while (skip_one_of(scanner, characters))
		found = true;
	return found;
}

static bool skip_word(struct json_scanner *scanner, const char *word)
{
	size_t length = strlen(word);

	if ((size_t)(scanner->end - scanner->next) < length ||
	    memcmp(scanner->next, word, length) != 0)
		return false;
	scanner->next += length;
	return true;
}

static bool skip_number(struct json_scanner *scanner)
{
	skip_one_of(scanner, "-");
	if (!skip_one_of(scanner, "0") && !skip_run_of(scanner, DIGITS))
		return false;
	if (skip_one_of(scanner, ".") && !skip_run_of(scanner, DIGITS))
		return false;
	if (!skip_one_of(scanner, "eE"))
		return true;
	skip_one_of(scanner, "+-");
	return skip_run_of(scanner, DIGITS);
}

static bool skip_literal(struct json_scanner *scanner)
{
	return skip_word(scanner, "true") || skip_word(scanner, "false") ||
	       skip_word(scanner, "null") || skip_number(scanner);
}

/* After the backslash. */
static bool skip_escape(struct json_scanner *scanner)
{
	if (!skip_one_of(scanner, "u"))
		return skip_one_of(scanner, "\"\\/bfnrt");
	for (int i = 0; i < 4; i++)
		if (!skip_one_of(scanner, HEX_DIGITS))
			return false;
	return true;
}

/* After the opening quote. */
static bool skip_string(struct json_scanner *scanner)
{
	while (scanner->next < scanner->end) {
		unsigned char byte = (unsigned char)*scanner->next++;

		if (byte == '"')
			return true;
		if (byte < ' ' || (byte == '\\' && !skip_escape(scanner)))
			return false;
	}
	return false;
}

static enum json_token_kind skip_token(struct json_scanner *scanner)
{
	if (scanner->next == scanner->end)
		return JSON_END;

	switch (*scanner->next++) {
	case '{':
		return JSON_OBJECT_START;
	case '}':
		return JSON_OBJECT_END;
	case '[':
		return JSON_ARRAY_START;
	case ']':
		return JSON_ARRAY_END;
	case ':':
		return JSON_COLON;
	case ',':
		return JSON_COMMA;
	case '"':
		return skip_string(scanner) ? JSON_STRING : JSON_INVALID;
	default:
		scanner->next--;
		return skip_literal(scanner) ? JSON_LITERAL : JSON_INVALID;
	}
}

struct json_token json_scan(struct json_scanner *scanner)
{
	skip_run_of(scanner, " \t\r\n");

	const char *start = scanner->next;
	enum json_token_kind kind = skip_token(scanner);

	return (struct json_token){ kind, start, (size_t)(scanner->next - start) };
}

/* The token under consideration, and what follows it. */
struct validator {
	struct json_token token;
	struct json_scanner scanner;
};

static bool take(struct validator *validator, enum json_token_kind kind)
{
	if (validator->token.kind != kind)
		return false;
	validator->token = json_scan(&validator->scanner);
	return true;
}

static bool take_value(struct validator *validator, unsigned depth);

static bool take_members(struct validator *validator, unsigned depth)
{
	do {
		if (!take(validator, JSON_STRING) || !take(validator, JSON_COLON) ||
		    !take_value(validator, depth))
			return false;
	} while (take(validator, JSON_COMMA));
	return take(validator, JSON_OBJECT_END);
}

static bool take_items(struct validator *validator, unsigned depth)
{
	do {
		if (!take_value(validator, depth))
			return false;
	} while (take(validator, JSON_COMMA));
	return take(validator, JSON_ARRAY_END);
}

static bool take_value(struct validator *validator, unsigned depth)
{
	if (depth > JSON_MAX_DEPTH)
		return false;
	if (take(validator, JSON_OBJECT_START))
		return take(validator, JSON_OBJECT_END) || take_members(validator, depth + 1);
	if (take(validator, JSON_ARRAY_START))
		return take(validator, JSON_ARRAY_END) || take_items(validator, depth + 1);
	return take(validator, JSON_STRING) || take(validator, JSON_LITERAL);
}

bool json_is_valid(const char *text, size_t length)
{
	struct validator validator = { .scanner = { text, text + length } };

	validator.token = json_scan(&validator.scanner);
	return take_value(&validator, 1) && validator.token.kind == JSON_END;
}
