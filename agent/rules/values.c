#include "rules/values.h"

#include <limits.h>

bool is_plain_path(const char *path)
{
	CLEANUP(strv_clear) struct strv parts = {};

	if (strlen(path) >= PATH_MAX)
		return false;
	strv_split(&parts, path, "/");
	return parts.count && parts.count <= MAX_PATH_DEPTH && !strv_contains(&parts, "..");
}

bool check_attribute_name(struct problems *problems, const struct tree_node *at, const char *name)
{
	if (*name == '/' || !is_plain_path(name)) {
		problem_error(problems, at, "\"%s\" must be a relative name without \"..\"", name);
		return false;
	}
	/* Not an error, since the first release loaded such a file. */
	if (count_glob_levels(name) > MAX_GLOB_LEVELS)
		problem_warning(problems, at,
				"\"%s\" has a glob in more than %d levels, which is the limit, so "
				"it will be unknown; name some of its directories",
				name, MAX_GLOB_LEVELS);
	return true;
}

void warn_of_typed_text(struct problems *problems, const struct tree_node *at, const char *text)
{
	static const struct {
		const char *typed, *advice;
	} slips[] = {
		{ "\u201c", "write \" for the curly quotes" },
		{ "\u201d", "write \" for the curly quotes" },
		{ "\u201e", "write \" for the curly quotes" },
		{ "\u2018", "write ' for the curly quotes" },
		{ "\u2019", "write ' for the curly quotes" },
		{ "\u2265", "write >= for \u2265, and put the value in quotes" },
		{ "\u2264", "write <= for \u2264" },
		{ "\u2260", "write != for \u2260, and put the value in quotes" },
		{ "\u2013", "write - for the dash" },
		{ "\u2014", "write - for the dash" },
		{ "\u2212", "write - for the minus sign" },
		{ "\u00a0", "it has a no-break space; write a plain one" },
		{ "\u200b", "it has an invisible space; type it again" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(slips); i++) {
		if (!strstr(text, slips[i].typed))
			continue;
		problem_warning(problems, at, "%s will never match: %s", text, slips[i].advice);
		return;
	}
}

static void warn_of_version(struct problems *problems, const struct tree_node *at,
			    const struct bound *bound)
{
	const char *limit = bound->limit;
	const char *placeholder = strcasestr(limit, ".x");
	bool has_placeholder = placeholder && (!placeholder[2] || placeholder[2] == '.');
	bool orders = bound->below != bound->above;
	int stem = has_placeholder ? (int)(placeholder - limit) : 0;

	if (has_placeholder)
		problem_warning(problems, at, "x is no wildcard in \"%s\"; write \"%.*s%s\"", limit,
				stem, limit, orders ? "" : ".*");
	else if (orders && !starts_with_number(limit))
		problem_warning(problems, at,
				"\"%s\" does not start with a number, so versions have no order "
				"beside it; write it like \">=535\"",
				limit);
	else if (!orders && strstr(limit, " - "))
		problem_warning(problems, at,
				"\"%s\" will never match; write a range like \">=535, <560\"",
				limit);
}

void check_expect(struct check *check, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO_FREE char *phrase = xvasprintf(format, args);
	va_end(args);

	buffer_separate(&check->expected, ", ");
	buffer_printf(&check->expected, "%s", phrase);
}

void check_expect_values(struct check *check, const char *title, const char *joint,
			 const struct strv *values)
{
	AUTO_FREE char *joined = strv_join(values, "|");

	check_expect(check, "%s%s%s", title, joint, *joined ? joined : "\"\"");
}

void read_version(struct problems *problems, const struct tree_node *node, struct check *check,
		  struct term *term, const char *key)
{
	const char *text = read_text(problems, node, "version");

	if (!text)
		return;

	struct expression *test = expressions_add(&term->tests, PLACE_PROPERTY, key, OP_VERSION);

	strv_add(&test->values, text);
	check_expect(check, "version %s", text);
	if (!prepare_expression(problems, node, test))
		return;
	warn_of_typed_text(problems, node, text);
	FOREACH(bounds, test->comparisons)
		FOREACH(bound, *bounds)
			warn_of_version(problems, node, bound);
}

static void warn_of_setting(struct problems *problems, const struct tree_node *at, const char *text)
{
	CLEANUP(bounds_clear) struct bounds bounds = {};
	bool looks_like_comparison = strspn(text, "<>=") && strpbrk(text, DIGITS);

	warn_of_typed_text(problems, at, text);
	if (!looks_like_comparison)
		return;
	if (!bounds_parse(text, &bounds)) {
		problem_warning(problems, at,
				"\"%s\" is compared as text; write a comparison like \">=400\" or "
				"\">=1, <5\"",
				text);
		return;
	}
	FOREACH(bound, bounds)
		warn_of_version(problems, at, bound);
}

static void read_setting(struct problems *problems, const struct tree_entry *entry,
			 struct check *check, struct term *term)
{
	const char *name = entry->key->text;
	struct expression *test = expressions_add(&term->tests, PLACE_ATTRIBUTE, name, OP_SETTING);

	test->polled = true;
	check_attribute_name(problems, entry->key, name);
	warn_of_typed_text(problems, entry->key, name);
	if (entry->value->text)
		strv_add(&test->values, entry->value->text);
	else
		read_values(problems, entry->value, name, &test->values);
	if (!entry->value->text && !entry->value->entries.count)
		problem_error(problems, entry->value, "%s has no value", name);
	FOREACH(value, test->values)
		warn_of_setting(problems, entry->value, *value);
	prepare_expression(problems, entry->value, test);

	bool is_comparison = test->values.count == 1 && test->comparisons.count == 1;

	check_expect_values(check, name, is_comparison ? " " : "=", &test->values);
}

void read_settings(struct problems *problems, const struct tree_node *node, const char *what,
		   struct check *check, struct term *term)
{
	struct tree_entries entries = read_map(problems, node, what, MAX_ENTRIES);

	FOREACH(entry, entries)
		read_setting(problems, entry, check, term);
}
