#include <stdint.h>

#include "base/file.h"
#include "base/label.h"
#include "rules/output.h"

#define MAX_EXPONENT 100

/* A quantity is `digits` times ten to the `tens` times two to the `twos`. */
struct quantity {
	int64_t digits;
	long long tens;
	int twos;
};

static const struct suffix {
	const char *text;
	int tens, twos;
} suffixes[] = {
	{ "n", -9 },	 { "u", -6 },	  { "m", -3 },	   { "", 0 },
	{ "k", 3 },	 { "M", 6 },	  { "G", 9 },	   { "T", 12 },
	{ "P", 15 },	 { "E", 18 },	  { "Ki", 0, 10 }, { "Mi", 0, 20 },
	{ "Gi", 0, 30 }, { "Ti", 0, 40 }, { "Pi", 0, 50 }, { "Ei", 0, 60 },
};

/* Returns what follows the number, or NULL if there is none. */
static const char *read_number(const char *text, struct quantity *quantity)
{
	bool after_point = false, any_digit = false;

	for (text += *text == '+'; *text; text++) {
		if (*text == '.' && !after_point) {
			after_point = true;
			continue;
		}
		if (!strchr(DIGITS, *text))
			break;
		if (__builtin_mul_overflow(quantity->digits, 10, &quantity->digits) ||
		    __builtin_add_overflow(quantity->digits, *text - '0', &quantity->digits))
			return NULL;
		quantity->tens -= after_point;
		any_digit = true;
	}
	return any_digit ? text : NULL;
}

static bool read_suffix(const char *text, struct quantity *quantity)
{
	long long exponent;

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		if (text_equal(text, suffixes[i].text)) {
			quantity->tens += suffixes[i].tens;
			quantity->twos = suffixes[i].twos;
			return true;
		}
	}
	if (!strchr("eE", *text) || !text_only(text + 1, DIGITS "+-") ||
	    !text_to_integer(text + 1, &exponent))
		return false;
	if (exponent < -MAX_EXPONENT || exponent > MAX_EXPONENT)
		return false;
	quantity->tens += exponent;
	return true;
}

/* The server takes only a whole amount of an extended resource, and none below zero. */
static bool read_amount(const char *text, int64_t *amount)
{
	struct quantity quantity = {};
	const char *suffix = read_number(text, &quantity);

	if (!suffix || !read_suffix(suffix, &quantity) ||
	    __builtin_mul_overflow(quantity.digits, INT64_C(1) << quantity.twos, amount))
		return false;
	for (; quantity.tens > 0; quantity.tens--)
		if (__builtin_mul_overflow(*amount, 10, amount))
			return false;
	for (; quantity.tens < 0; quantity.tens++) {
		if (*amount % 10)
			return false;
		*amount /= 10;
	}
	return true;
}

static bool value_is_valid(const char *value)
{
	int64_t amount;

	return read_amount(value, &amount);
}

/* The server stores "1000" as "1k", and "2048Mi" as "2Gi". */
static bool values_equal(const char *a, const char *b)
{
	int64_t first, second;

	return read_amount(a, &first) && read_amount(b, &second) && first == second;
}

/* A name with no domain, such as "cpu", is one of Kubernetes' own resources. */
static bool key_is_valid(const char *key)
{
	return strchr(key, '/') && label_key_is_claimable(key);
}

const struct output_type resource_type = {
	.name = "extended resource",
	.plural = "extendedResources",
	.part = PART_RESOURCES,
	.field = "capacity",
	.derived_field = "allocatable",
	.key_is_valid = key_is_valid,
	.value_is_valid = value_is_valid,
	.values_equal = values_equal,
	.budget = 4 * KIB,
};
