/* An entry of `paths`. */
#include "base/duration.h"
#include "rules/checks.h"
#include "rules/values.h"

static void check_path(struct problems *problems, const struct tree_node *at, const char *path)
{
	if (*path != '/' || !is_plain_path(path))
		problem_error(problems, at,
			      "the path \"%s\" must be absolute, without \"..\", and at most %d "
			      "levels deep",
			      path, MAX_PATH_DEPTH);
	else if (strstr(path, ", /"))
		problem_error(problems, at, "\"%s\" reads as one path; write several as [a, b]",
			      path);
	else
		warn_of_typed_text(problems, at, path);
}

static void read_max_age(struct problems *problems, const struct tree_node *node,
			 struct check *check, struct term *term)
{
	const char *text = read_text(problems, node, "maxAge");
	usec_t age;

	if (!text)
		return;
	if (!duration_parse(text, &age) || age < SEC) {
		problem_error(problems, node,
			      "maxAge must be a duration of a second or more, such as 90s, 10m or "
			      "1h30m, not \"%s\"",
			      text);
		return;
	}

	struct expression *test = expressions_add(&term->tests, PLACE_FINDING, PATH_AGE, OP_GE_LE);
	long long milliseconds = age / MSEC;

	/* A time far in the future would otherwise count as recent until the clock got there. */
	strv_take(&test->values, xasprintf("%lld", -milliseconds));
	strv_take(&test->values, xasprintf("%lld", milliseconds));
	test->polled = true;
	check_expect(check, "modified within %s", text);
}

void read_path_check(struct problems *problems, const struct tree_node *node, struct check *check)
{
	bool is_map = node->kind == TREE_MAP;

	if (is_map)
		read_keys(problems, node, "a path check", KEYS("path", "maxAge"));

	const char *path = is_map ? read_required(problems, node, "path")
				  : read_text(problems, node, "a path");

	if (path)
		check_path(problems, is_map ? tree_get(node, "path") : node, path);
	check->subject = xstrdup(text_or(path, ""));

	struct term *term = terms_add(&check->terms, SET_PATHS, check->subject);

	expressions_add(&term->tests, PLACE_PROPERTY, VALUE, OP_EXISTS);
	check_expect(check, "exists");
	read_max_age(problems, tree_get(node, "maxAge"), check, term);
}
