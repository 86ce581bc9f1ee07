#include "base/tree_input.h"

#include <json.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct tree_node tree_position(yaml_mark_t mark)
{
	return (struct tree_node){ .line = (unsigned)mark.line + 1,
				   .column = (unsigned)mark.column + 1 };
}

static struct tree_node position_of(const char *input, const char *place)
{
	struct tree_node at = { .line = 1, .column = 1 };

	for (; input < place; input++) {
		at.line += *input == '\n';
		at.column = *input == '\n' ? 1 : at.column + 1;
	}
	return at;
}

static void report_syntax_error(const struct tree_input *input, struct problems *problems)
{
	const yaml_parser_t *parser = &input->yaml;
	struct tree_node at = tree_position(parser->problem_mark);
	const char *problem = text_or(parser->problem, "out of memory");
	int next = parser->error == YAML_SCANNER_ERROR ? *parser->buffer.pointer : 0;

	if (parser->error == YAML_READER_ERROR) {
		at = position_of(input->text, input->text + parser->problem_offset);
		problem_error(problems, &at, "%s; save the file as UTF-8 text", problem);
	} else if (next == '\t') {
		problem_error(problems, &at, "a tab cannot indent YAML; use spaces");
	} else if (next == '`') {
		problem_error(problems, &at, "a backquote is not YAML; is this Markdown?");
	} else if (parser->context) {
		problem_error(problems, &at, "%s (%s from line %zu)", problem, parser->context,
			      parser->context_mark.line + 1);
	} else {
		problem_error(problems, &at, "%s", problem);
	}
}

/* Text pasted from a web page has these. They explain errors that make no sense to the eye. */
static void report_no_break_space(const struct tree_input *input, struct problems *problems)
{
	const char *found = memmem(input->text, input->length, NO_BREAK_SPACE, 2);

	if (!found)
		return;

	struct tree_node at = position_of(input->text, found);

	if (at.line <= input->yaml.problem_mark.line + 1)
		problem_error(problems, &at, NO_BREAK_ADVICE);
}

/* YAML takes such a comment for text, and stumbles only on a later line. */
static void report_slash_comment(const struct tree_input *input, struct problems *problems)
{
	const char *end = input->text + input->length;
	bool starts_line = true;

	for (const char *c = input->text; c + 1 < end; c++) {
		if (starts_line && c[0] == '/' && c[1] == '/') {
			struct tree_node at = position_of(input->text, c);

			if (at.line <= input->yaml.problem_mark.line + 1)
				problem_error(problems, &at,
					      "a comment starts with #, not with //");
			return;
		}
		starts_line = *c == '\n' || (starts_line && (*c == ' ' || *c == '\t'));
	}
}

static void must_succeed(int succeeded)
{
	must(succeeded ? &succeeded : NULL);
}

/* As libyaml does, this counts characters and not bytes. */
static yaml_mark_t mark_at(struct tree_input *input, const char *place)
{
	for (; input->marked < place; input->marked++) {
		bool continues_character = (*input->marked & 0xc0) == 0x80;

		if (*input->marked == '\n')
			input->mark = (yaml_mark_t){ .line = input->mark.line + 1 };
		else if (!continues_character)
			input->mark.column++;
	}
	return input->mark;
}

static void set_scalar(yaml_event_t *event, const char *text, size_t length,
		       yaml_scalar_style_t style)
{
	must_succeed(yaml_scalar_event_initialize(event, NULL, NULL, (yaml_char_t *)text,
						  (int)length, true, true, style));
}

static void set_string(yaml_event_t *event, struct json_token token)
{
	if (!memchr(token.text, '\\', token.length)) {
		set_scalar(event, token.text + 1, token.length - 2,
			   YAML_DOUBLE_QUOTED_SCALAR_STYLE);
		return;
	}

	AUTO_FREE char *quoted = xstrndup(token.text, token.length);
	json_object *string = must(json_tokener_parse(quoted));

	set_scalar(event, json_object_get_string(string), json_object_get_string_len(string),
		   YAML_DOUBLE_QUOTED_SCALAR_STYLE);
	json_object_put(string);
}

/* The text is known to be valid, so its punctuation says nothing. */
static void next_json_event(struct tree_input *input, yaml_event_t *event)
{
	struct json_token token = json_scan(&input->json);

	*event = (yaml_event_t){};
	switch (token.kind) {
	case JSON_COLON:
	case JSON_COMMA:
		next_json_event(input, event);
		return;
	case JSON_END:
	case JSON_INVALID:
		event->type = YAML_STREAM_END_EVENT;
		break;
	case JSON_OBJECT_START:
		event->type = YAML_MAPPING_START_EVENT;
		break;
	case JSON_OBJECT_END:
		event->type = YAML_MAPPING_END_EVENT;
		break;
	case JSON_ARRAY_START:
		event->type = YAML_SEQUENCE_START_EVENT;
		break;
	case JSON_ARRAY_END:
		event->type = YAML_SEQUENCE_END_EVENT;
		break;
	case JSON_STRING:
		set_string(event, token);
		break;
	case JSON_LITERAL:
		set_scalar(event, token.text, token.length, YAML_PLAIN_SCALAR_STYLE);
		break;
	}
	event->start_mark = mark_at(input, token.text);
}

void tree_input_open(struct tree_input *input, const char *text, size_t length)
{
	size_t mark_length = strlen(BYTE_ORDER_MARK);
	bool has_mark = length >= mark_length && memcmp(text, BYTE_ORDER_MARK, mark_length) == 0;
	const char *start = has_mark ? text + mark_length : text;
	size_t rest = has_mark ? length - mark_length : length;

	*input = (struct tree_input){ .text = text, .length = length };
	input->is_json = json_is_valid(start, rest) && text_is_utf8(start, rest);
	if (input->is_json) {
		input->json = (struct json_scanner){ start, start + rest };
		input->marked = start;
		return;
	}
	must_succeed(yaml_parser_initialize(&input->yaml));
	yaml_parser_set_input_string(&input->yaml, (const unsigned char *)text, length);
}

bool tree_input_next(struct tree_input *input, yaml_event_t *event, struct problems *problems)
{
	if (input->is_json) {
		next_json_event(input, event);
		return true;
	}
	if (yaml_parser_parse(&input->yaml, event))
		return true;
	/* The likely causes come first, since some callers show only one error. */
	report_no_break_space(input, problems);
	report_slash_comment(input, problems);
	report_syntax_error(input, problems);
	return false;
}

void tree_input_close(struct tree_input *input)
{
	if (!input->is_json)
		yaml_parser_delete(&input->yaml);
}
