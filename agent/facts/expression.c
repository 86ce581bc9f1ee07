#include "facts/expression.h"

#define PCRE2_CODE_UNIT_WIDTH 8

#include <ctype.h>
#include <pcre2.h>
#include <stdint.h>

/* Bounds a pattern that backtracks without end, which Go's engine would have run in linear time. */
#define MATCH_LIMIT 100000

const char *const operation_names[] = {
	[OP_IN] = "In",
	[OP_NOT_IN] = "NotIn",
	[OP_EXISTS] = "Exists",
	[OP_DOES_NOT_EXIST] = "DoesNotExist",
	[OP_IN_REGEXP] = "InRegexp",
	[OP_GT] = "Gt",
	[OP_GE] = "Ge",
	[OP_LT] = "Lt",
	[OP_LE] = "Le",
	[OP_GT_LT] = "GtLt",
	[OP_GE_LE] = "GeLe",
	[OP_IS_TRUE] = "IsTrue",
	[OP_IS_FALSE] = "IsFalse",
	NULL,
};

static char *without_leading_zeros(const char *version)
{
	char *copy = xstrdup(version), *out = copy;

	for (const char *c = version; *c; c++)
		if (*c != '0' || !isdigit((unsigned char)c[1]) ||
		    (out > copy && isdigit((unsigned char)out[-1])))
			*out++ = *c;
	*out = '\0';
	return copy;
}

int version_compare(const char *a, const char *b)
{
	AUTO_FREE char *x = without_leading_zeros(a);
	AUTO_FREE char *y = without_leading_zeros(b);

	return strverscmp(x, y);
}

/* An integer, or major[.minor[.patch]] with any flavour after it ignored. */
static bool parse_ordered(const struct expression *expression, const char *text, long long parts[3])
{
	if (!expression->as_version)
		return text_to_integer(text, &parts[0]);
	if (!isdigit((unsigned char)*text))
		return false;
	for (size_t i = 0; i < 3 && isdigit((unsigned char)*text); i++) {
		char *end;

		parts[i] = strtoll(text, &end, 10);
		text = end + (*end == '.');
	}
	return true;
}

/* False if the two cannot be ordered. */
static bool compare(const struct expression *expression, const char *a, const char *b, int *order)
{
	long long x[3] = {}, y[3] = {};

	if (!parse_ordered(expression, a, x) || !parse_ordered(expression, b, y))
		return false;
	*order = 0;
	for (size_t i = 0; i < 3 && !*order; i++)
		*order = (x[i] > y[i]) - (x[i] < y[i]);
	return true;
}

static char *compile_patterns(struct expression *expression)
{
	FOREACH(value, expression->values) {
		PCRE2_UCHAR message[128];
		PCRE2_SIZE offset;
		int error;
		pcre2_code *code = pcre2_compile((PCRE2_SPTR)*value, PCRE2_ZERO_TERMINATED,
						 PCRE2_DOLLAR_ENDONLY, &error, &offset, NULL);

		if (!code) {
			pcre2_get_error_message(error, message, sizeof(message));
			return xasprintf("\"%s\" is not a regular expression: %s", *value,
					 (char *)message);
		}
		*VECTOR_PUSH(expression->patterns) = code;
	}
	return NULL;
}

static char *check_bounds(const struct expression *expression, size_t count)
{
	const char *name = operation_names[expression->operation];
	char *const *values = expression->values.items;
	int order;

	if (expression->values.count != count)
		return xasprintf("%s takes %s", name, count == 1 ? "one value" : "two values");
	if (!compare(expression, values[0], values[count - 1], &order))
		return xasprintf("%s compares %s", name,
				 expression->as_version ? "versions such as 5.14" : "integers");
	if (count == 2 && order >= 0)
		return xasprintf("the first value of %s must be less than the second", name);
	return NULL;
}

char *expression_prepare(struct expression *expression)
{
	const char *name = operation_names[expression->operation];

	switch (expression->operation) {
	case OP_IN:
	case OP_NOT_IN:
	case OP_IN_REGEXP:
		if (!expression->values.count)
			return xasprintf("%s needs at least one value", name);
		return expression->operation == OP_IN_REGEXP ? compile_patterns(expression) : NULL;
	case OP_GT:
	case OP_GE:
	case OP_LT:
	case OP_LE:
		return check_bounds(expression, 1);
	case OP_GT_LT:
	case OP_GE_LE:
		return check_bounds(expression, 2);
	default:
		return expression->values.count ? xasprintf("%s takes no values", name) : NULL;
	}
}

static bool matches_a_pattern(const struct expression *expression, const char *value)
{
	pcre2_match_data *data = must(pcre2_match_data_create(1, NULL));
	pcre2_match_context *context = must(pcre2_match_context_create(NULL));
	bool matched = false;

	pcre2_set_match_limit(context, MATCH_LIMIT);
	FOREACH(pattern, expression->patterns)
		matched = matched || pcre2_match(*pattern, (PCRE2_SPTR)value, PCRE2_ZERO_TERMINATED,
						 0, 0, data, context) >= 0;
	pcre2_match_context_free(context);
	pcre2_match_data_free(data);
	return matched;
}

static bool within_bounds(const struct expression *expression, const char *value)
{
	const struct strv *bounds = &expression->values;
	int low, high;

	if (!compare(expression, value, bounds->items[0], &low) ||
	    !compare(expression, value, bounds->items[bounds->count - 1], &high))
		return false;

	switch (expression->operation) {
	case OP_GT:
		return low > 0;
	case OP_GE:
		return low >= 0;
	case OP_LT:
		return high < 0;
	case OP_LE:
		return high <= 0;
	case OP_GT_LT:
		return low > 0 && high < 0;
	default:
		return low >= 0 && high <= 0;
	}
}

bool expression_holds(const struct expression *expression, const char *value)
{
	if (!value)
		return expression->operation == OP_DOES_NOT_EXIST;

	switch (expression->operation) {
	case OP_IN:
		return strv_contains(&expression->values, value);
	case OP_NOT_IN:
		return !strv_contains(&expression->values, value);
	case OP_EXISTS:
		return true;
	case OP_DOES_NOT_EXIST:
		return false;
	case OP_IN_REGEXP:
		return matches_a_pattern(expression, value);
	case OP_IS_TRUE:
		return text_equal(value, "true");
	case OP_IS_FALSE:
		return text_equal(value, "false");
	default:
		return within_bounds(expression, value);
	}
}

bool selector_matches(const struct expressions *selector, const struct strmap *labels)
{
	FOREACH(expression, *selector) {
		const char *value = strmap_get(labels, expression->key);

		if (!expression_holds(expression, value) &&
		    (value || expression->operation != OP_NOT_IN))
			return false;
	}
	return true;
}

void expression_describe(const struct expression *expression, struct buffer *out)
{
	buffer_separate(out, ", ");
	buffer_printf(out, "%s %s", expression->key, operation_names[expression->operation]);
	FOREACH(value, expression->values)
		buffer_printf(out, "%s\"%s\"", value == expression->values.items ? " " : "|",
			      *value);
}

void expressions_clear(struct expressions *expressions)
{
	FOREACH(expression, *expressions) {
		FOREACH(pattern, expression->patterns)
			pcre2_code_free(*pattern);
		free(expression->patterns.items);
		free(expression->key);
		strv_clear(&expression->values);
	}
	free(expressions->items);
	*expressions = (struct expressions){};
}
