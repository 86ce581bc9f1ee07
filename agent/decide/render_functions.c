/* The functions that a template can call. */
#include <stdint.h>

#include <ctype.h>

#include "decide/render.h"

/* Going through this much text counts as one step. */
#define BYTES_PER_STEP 16

struct call {
	struct rendering *rendering;
	enum template_function function;
	const struct datum *const *arguments;
	size_t count;
};

static const struct datum *misuse(const struct call *call)
{
	return render_fail(call->rendering, "%s is given the wrong number or kind of arguments",
			   template_function_names[call->function]);
}

static const struct datum *number_of(const struct call *call, enum datum_kind kind,
				     long long number)
{
	return datum_new(call->rendering->arena, (struct datum){ kind, .number = number });
}

static const struct datum *text_of(const struct call *call, char *text)
{
	return datum_text(call->rendering->arena, arena_keep(call->rendering->arena, text));
}

static const struct datum *call_len(const struct call *call)
{
	const struct datum *value = call->arguments[0];

	if (value->kind == DATUM_NUMBER || value->kind == DATUM_TRUTH)
		return misuse(call);
	return number_of(call, DATUM_NUMBER, (long long)render_length(call->rendering, value));
}

static const struct datum *call_not(const struct call *call)
{
	return number_of(call, DATUM_TRUTH, !render_is_true(call->rendering, call->arguments[0]));
}

/* Unlike a field, a key that is missing gives an empty value of the kind that its fellows have. */
static const struct datum *index_map(const struct call *call, const struct datum *map,
				     const char *key)
{
	const struct member *member = VECTOR_FIND(map->members, key);
	const struct datum *value = member ? render_fetch(call->rendering, member) : NULL;
	enum datum_kind kind = map->members.count ? map->members.items->value->kind : DATUM_LIST;

	if (value)
		return value;
	return datum_new(call->rendering->arena,
			 (struct datum){ kind == DATUM_DEFERRED ? DATUM_TEXT : kind, "" });
}

static const struct datum *index_once(const struct call *call, const struct datum *whole,
				      const struct datum *key)
{
	if (whole->kind == DATUM_MAP && key->kind == DATUM_TEXT)
		return index_map(call, whole, key->text);
	if ((whole->kind != DATUM_LIST && whole->kind != DATUM_TEXT) || key->kind != DATUM_NUMBER)
		return misuse(call);
	if (key->number < 0 || (size_t)key->number >= render_length(call->rendering, whole))
		return render_fail(call->rendering, "index %lld is out of range", key->number);
	if (whole->kind == DATUM_TEXT)
		return number_of(call, DATUM_NUMBER, (unsigned char)whole->text[key->number]);
	return whole->members.items[key->number].value;
}

static const struct datum *call_index(const struct call *call)
{
	const struct datum *value = call->arguments[0];

	for (size_t i = 1; i < call->count; i++)
		value = index_once(call, value, call->arguments[i]);
	return value;
}

static int order_of(const struct call *call, const struct datum *a, const struct datum *b)
{
	bool is_equality = call->function == FUNCTION_EQ || call->function == FUNCTION_NE;
	bool is_comparable = a->kind == DATUM_TEXT || a->kind == DATUM_NUMBER ||
			     (a->kind == DATUM_TRUTH && is_equality);

	if (a->kind != b->kind || !is_comparable) {
		misuse(call);
		return 0;
	}
	if (a->kind == DATUM_TEXT)
		return strcmp(a->text, b->text);
	return (a->number > b->number) - (a->number < b->number);
}

static const struct datum *call_eq(const struct call *call)
{
	bool any = false;

	for (size_t i = 1; i < call->count && !any; i++)
		any = order_of(call, call->arguments[0], call->arguments[i]) == 0;
	return number_of(call, DATUM_TRUTH, any);
}

static const struct datum *call_comparison(const struct call *call)
{
	static const struct {
		bool below, equal, above;
	} accepts[] = {
		[FUNCTION_NE] = { true, false, true }, [FUNCTION_LT] = { true, false, false },
		[FUNCTION_LE] = { true, true, false }, [FUNCTION_GT] = { false, false, true },
		[FUNCTION_GE] = { false, true, true },
	};
	int order = order_of(call, call->arguments[0], call->arguments[1]);

	if (!order)
		return number_of(call, DATUM_TRUTH, accepts[call->function].equal);
	return number_of(call, DATUM_TRUTH,
			 order < 0 ? accepts[call->function].below : accepts[call->function].above);
}

static const struct datum *call_change_case(const struct call *call)
{
	int (*change)(int) = call->function == FUNCTION_UPPER ? toupper : tolower;
	char *text = xstrdup(call->arguments[0]->text);

	for (char *c = text; *c; c++)
		*c = (char)change((unsigned char)*c);
	return text_of(call, text);
}

static const struct datum *call_replace(const struct call *call)
{
	const char *old = call->arguments[0]->text, *new = call->arguments[1]->text;
	const char *rest = call->arguments[2]->text;
	struct buffer out = {};

	/* An empty text is found before each character, and at the end. */
	while (render_spend(call->rendering, 1 + (strlen(old) + strlen(new)) / BYTES_PER_STEP)) {
		bool is_found = text_starts_with(rest, old);

		if (is_found) {
			buffer_add(&out, new, strlen(new));
			rest += strlen(old);
		}
		if (is_found && *old)
			continue;
		if (!*rest)
			break;
		buffer_add(&out, rest++, 1);
	}
	return text_of(call, buffer_take(&out));
}

static const struct {
	const struct datum *(*run)(const struct call *call);
	size_t fewest, most; /* arguments */
	bool takes_only_text;
} functions[FUNCTION_COUNT] = {
	[FUNCTION_LEN] = { call_len, 1, 1 },
	[FUNCTION_INDEX] = { call_index, 1, SIZE_MAX },
	[FUNCTION_NOT] = { call_not, 1, 1 },
	[FUNCTION_EQ] = { call_eq, 2, SIZE_MAX },
	[FUNCTION_NE] = { call_comparison, 2, 2 },
	[FUNCTION_LT] = { call_comparison, 2, 2 },
	[FUNCTION_LE] = { call_comparison, 2, 2 },
	[FUNCTION_GT] = { call_comparison, 2, 2 },
	[FUNCTION_GE] = { call_comparison, 2, 2 },
	[FUNCTION_LOWER] = { call_change_case, 1, 1, true },
	[FUNCTION_UPPER] = { call_change_case, 1, 1, true },
	[FUNCTION_REPLACE] = { call_replace, 3, 3, true },
};

const struct datum *render_call(struct rendering *rendering, enum template_function function,
				const struct arguments *arguments)
{
	const struct call call = { rendering, function, arguments->items, arguments->count };

	if (call.count < functions[function].fewest || call.count > functions[function].most)
		return misuse(&call);

	FOREACH(argument, *arguments) {
		bool is_text = (*argument)->kind == DATUM_TEXT;
		size_t steps = is_text ? strlen((*argument)->text) / BYTES_PER_STEP : 0;

		if (!render_spend(rendering, steps) ||
		    (functions[function].takes_only_text && !is_text))
			return misuse(&call);
	}
	return functions[function].run(&call);
}
