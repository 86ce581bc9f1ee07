#include "decide/render.h"

#include <stdarg.h>

static const struct datum nothing = { DATUM_TEXT, "" };

const struct datum *render_fail(struct rendering *rendering, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (!rendering->error)
		rendering->error = xvasprintf(format, args);
	va_end(args);
	return &nothing;
}

bool render_spend(struct rendering *rendering, size_t steps)
{
	rendering->steps += steps;
	if (rendering->steps > RENDER_MAX_STEPS && !rendering->error) {
		render_fail(rendering, "it takes more than %d steps", RENDER_MAX_STEPS);
		rendering->is_undecided = true;
	}
	return !rendering->error;
}

const struct datum *render_fetch(struct rendering *rendering, const struct member *member)
{
	bool is_unknown = false;

	if (member->value->kind != DATUM_DEFERRED)
		return member->value;
	if (!render_spend(rendering, 1))
		return &nothing;

	const struct datum *value = member->value->fetch(member->value->context, &is_unknown);

	if (!is_unknown)
		return value;
	rendering->is_undecided = true;
	return render_fail(rendering, "%s could not be read", member->key);
}

size_t render_length(struct rendering *rendering, const struct datum *value)
{
	size_t length = 0;

	if (value->kind == DATUM_TEXT)
		return strlen(value->text);
	if (value->kind == DATUM_LIST)
		return value->members.count;
	FOREACH(member, value->members)
		length += render_fetch(rendering, member) != NULL;
	return length;
}

bool render_is_true(struct rendering *rendering, const struct datum *value)
{
	if (value->kind == DATUM_TEXT)
		return *value->text;
	/* No map is left empty by its absent facts, so they need not be read. */
	return value->number || value->members.count;
}

static struct variable *find_variable(struct rendering *rendering, const char *name)
{
	for (size_t i = rendering->variables.count; i-- > 0 && render_spend(rendering, 1);)
		if (text_equal(rendering->variables.items[i].name, name))
			return &rendering->variables.items[i];
	render_fail(rendering, "the variable %s is not defined", name);
	return NULL;
}

static void declare(struct rendering *rendering, const char *name, const struct datum *value)
{
	if (name)
		*VECTOR_PUSH(rendering->variables) = (struct variable){ name, value };
}

static const struct datum *evaluate(struct rendering *rendering, const struct piece *piece,
				    const struct datum *dot);

static const struct datum *get_field(struct rendering *rendering, const struct datum *map,
				     const char *name)
{
	if (map->kind != DATUM_MAP)
		return render_fail(rendering, ".%s is asked of something that has no fields", name);

	const struct member *member = VECTOR_FIND(map->members, name);
	const struct datum *value = member ? render_fetch(rendering, member) : NULL;

	return value ? value : render_fail(rendering, "there is no .%s in what matched", name);
}

/* `and` gives its first false argument, and `or` its first true one. Failing that, the last. */
static const struct datum *find_decisive(struct rendering *rendering, const struct piece *call,
					 const struct datum *dot)
{
	const struct datum *value = NULL;

	FOREACH(argument, call->children) {
		value = evaluate(rendering, *argument, dot);
		if (render_is_true(rendering, value) == (call->function == FUNCTION_OR))
			break;
	}
	return value ? value : render_fail(rendering, "%s needs an argument", call->text);
}

static const struct datum *call_function(struct rendering *rendering, const struct piece *call,
					 const struct datum *dot)
{
	struct arguments arguments = {};

	if (call->function == FUNCTION_AND || call->function == FUNCTION_OR)
		return find_decisive(rendering, call, dot);

	FOREACH(argument, call->children) {
		const struct datum *value = evaluate(rendering, *argument, dot);

		*VECTOR_PUSH(arguments) = value;
	}

	const struct datum *result = render_call(rendering, call->function, &arguments);

	free(arguments.items);
	return result;
}

static const struct datum *get_variable(struct rendering *rendering, const char *name)
{
	const struct variable *variable = find_variable(rendering, name);

	return variable ? variable->value : &nothing;
}

static void print(struct rendering *rendering, const struct datum *value)
{
	struct buffer *output = &rendering->output;

	if (value->kind == DATUM_TEXT)
		buffer_add(output, value->text, strlen(value->text));
	else if (value->kind == DATUM_NUMBER)
		buffer_printf(output, "%lld", value->number);
	else if (value->kind == DATUM_TRUTH)
		buffer_printf(output, "%s", value->number ? "true" : "false");
	else /* Go prints the members too, but with the brackets no key or value is valid anyway. */
		buffer_printf(output, "%s[]", value->kind == DATUM_MAP ? "map" : "");
	if (output->length > RENDER_MAX_OUTPUT)
		render_fail(rendering, "its output is larger than %zu KiB",
			    RENDER_MAX_OUTPUT / 1024);
}

static void run_else(struct rendering *rendering, const struct piece *block,
		     const struct datum *dot)
{
	if (block->children.count > 2)
		evaluate(rendering, block->children.items[2], dot);
}

static void run_condition(struct rendering *rendering, const struct piece *block,
			  const struct datum *dot)
{
	const struct datum *value = evaluate(rendering, block->children.items[0], dot);

	declare(rendering, block->text, value);
	if (render_is_true(rendering, value))
		evaluate(rendering, block->children.items[1],
			 block->kind == PIECE_WITH ? value : dot);
	else
		run_else(rendering, block, dot);
}

static const struct datum *key_of(struct rendering *rendering, const struct datum *all,
				  const struct member *member)
{
	if (member->key)
		return datum_text(rendering->arena, member->key);
	return datum_new(rendering->arena,
			 (struct datum){ DATUM_NUMBER, .number = member - all->members.items });
}

static void run_range(struct rendering *rendering, const struct piece *block,
		      const struct datum *dot)
{
	const struct datum *all = evaluate(rendering, block->children.items[0], dot);

	if (all->kind != DATUM_LIST && all->kind != DATUM_MAP)
		render_fail(rendering, "range needs a list or a map");
	declare(rendering, block->key, all);
	declare(rendering, block->text, all);

	size_t outer_variables = rendering->variables.count;

	FOREACH(member, all->members) {
		const struct datum *value = render_fetch(rendering, member);

		if (!render_spend(rendering, 1))
			return;
		if (!value)
			continue;
		if (block->key)
			declare(rendering, block->key, key_of(rendering, all, member));
		declare(rendering, block->text, value);
		evaluate(rendering, block->children.items[1], value);
		rendering->variables.count = outer_variables;
	}
	if (!all->members.count)
		run_else(rendering, block, dot);
}

static void run_block(struct rendering *rendering, const struct piece *block,
		      const struct datum *dot)
{
	size_t outer_variables = rendering->variables.count;

	if (block->kind == PIECE_RANGE)
		run_range(rendering, block, dot);
	else
		run_condition(rendering, block, dot);
	rendering->variables.count = outer_variables;
}

static void assign(struct rendering *rendering, const char *name, const struct datum *value)
{
	struct variable *variable = find_variable(rendering, name);

	if (variable)
		variable->value = value;
}

/* For the kinds of piece that have just one child. */
static const struct datum *evaluate_child(struct rendering *rendering, const struct piece *piece,
					  const struct datum *dot)
{
	return evaluate(rendering, piece->children.items[0], dot);
}

/* A statement has no value of interest. */
static const struct datum *evaluate(struct rendering *rendering, const struct piece *piece,
				    const struct datum *dot)
{
	if (!render_spend(rendering, 1))
		return &nothing;

	switch (piece->kind) {
	case PIECE_SEQUENCE:
		FOREACH(statement, piece->children)
			evaluate(rendering, *statement, dot);
		break;
	case PIECE_TEXT:
		print(rendering, &(struct datum){ DATUM_TEXT, piece->text });
		break;
	case PIECE_PRINT:
		print(rendering, evaluate_child(rendering, piece, dot));
		break;
	case PIECE_DECLARE:
		declare(rendering, piece->text, evaluate_child(rendering, piece, dot));
		break;
	case PIECE_ASSIGN:
		assign(rendering, piece->text, evaluate_child(rendering, piece, dot));
		break;
	case PIECE_IF:
	case PIECE_WITH:
	case PIECE_RANGE:
		run_block(rendering, piece, dot);
		break;
	case PIECE_DOT:
		return dot;
	case PIECE_VARIABLE:
		return get_variable(rendering, piece->text);
	case PIECE_STRING:
		return datum_text(rendering->arena, piece->text);
	case PIECE_NUMBER:
		return datum_new(rendering->arena,
				 (struct datum){ DATUM_NUMBER, .number = piece->number });
	case PIECE_TRUTH:
		return datum_new(rendering->arena,
				 (struct datum){ DATUM_TRUTH, .number = piece->number });
	case PIECE_FIELD:
		return get_field(rendering, evaluate_child(rendering, piece, dot), piece->text);
	case PIECE_CALL:
		return call_function(rendering, piece, dot);
	}
	return &nothing;
}

void render(struct rendering *rendering, const struct template *template, const struct datum *data)
{
	buffer_clear(&rendering->output);
	rendering->variables.count = 0;
	declare(rendering, "$", data);
	evaluate(rendering, template->root, data);
}

void rendering_clear(struct rendering *rendering)
{
	buffer_clear(&rendering->output);
	free(rendering->variables.items);
	free(rendering->error);
	*rendering = (struct rendering){};
}
