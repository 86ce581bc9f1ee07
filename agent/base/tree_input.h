/*
 * The text of a tree as libyaml's events. Valid JSON does not go through libyaml's parser, which
 * follows YAML 1.1: that refuses surrogate pairs and long keys, and takes U+0085 for a line break.
 */
#pragma once

#include <yaml.h>

#include "base/json_syntax.h"
#include "base/tree.h"

#define NO_BREAK_SPACE "\xc2\xa0"
#define NO_BREAK_ADVICE "YAML does not take a no-break space for a space; replace it"

struct tree_input {
	const char *text; /* borrowed */
	size_t length;
	bool is_json;
	yaml_parser_t yaml;
	struct json_scanner json;
	const char *marked; /* in JSON, the start of the last event */
	yaml_mark_t mark;   /* and its position */
};

void tree_input_open(struct tree_input *input, const char *text, size_t length);
/* The caller deletes the event. False after a syntax error, which is added to the problems. */
bool tree_input_next(struct tree_input *input, yaml_event_t *event, struct problems *problems);
void tree_input_close(struct tree_input *input);

/* An empty node at that place, for a message or to be filled in. */
struct tree_node tree_position(yaml_mark_t mark);
