/* An entry of `modules`. */
#include "rules/checks.h"
#include "rules/values.h"

static char *read_module_name(struct problems *problems, const struct tree_node *node)
{
	bool is_map = node->kind == TREE_MAP;
	const char *written = is_map ? read_required(problems, node, "name")
				     : read_text(problems, node, "a module's name");
	char *name = written ? module_name_from(written) : NULL;

	if (written && !name)
		problem_error(problems, is_map ? tree_get(node, "name") : node,
			      "\"%s\" is not a module name: use letters, digits, '-' and '_', no "
			      ".ko, and [a, b] for several",
			      written);
	return name ? name : xstrdup("");
}

/* A module that is being loaded is neither: it does not run yet, and it is no longer absent. */
static void expect_state(struct check *check, struct term *term, bool loaded)
{
	struct expression *test =
		expressions_add(&term->tests, PLACE_PROPERTY, MODULE_STATE, OP_IN);

	test->if_absent = MODULE_ABSENT;
	strv_add(&test->values, loaded ? MODULE_LIVE : MODULE_ABSENT);
	strv_add(&test->values, loaded ? MODULE_BUILTIN : MODULE_GOING);
	check_expect(check, "%s", loaded ? "loaded" : "not loaded");
}

static void read_finding(struct problems *problems, const struct tree_node *node, const char *key,
			 struct check *check, struct term *term)
{
	if (!tree_get(node, key))
		return;

	bool wanted = read_bool(problems, tree_get(node, key), key, true);
	struct expression *test = expressions_add(&term->tests, PLACE_FINDING, key,
						  wanted ? OP_IS_TRUE : OP_IS_FALSE);

	/* The other two depend on files, which a package manager changes without a word. */
	test->polled = !text_equal(key, MODULE_OUT_OF_TREE);
	check_expect(check, "%s=%s", key, wanted ? "true" : "false");
}

static bool asks_about_running_module(const struct tree_node *node)
{
	const struct tree_node *parameters = tree_get(node, "parameters");

	return tree_get(node, "version") || (parameters && parameters->entries.count) ||
	       tree_get(node, MODULE_OUT_OF_TREE) || tree_get(node, MODULE_MATCHES_DISK);
}

void read_module_check(struct problems *problems, const struct tree_node *node, struct check *check)
{
	if (node->kind == TREE_MAP)
		read_keys(problems, node, "a module check",
			  KEYS("name", "loaded", "version", "parameters", MODULE_LOADABLE,
			       MODULE_OUT_OF_TREE, MODULE_MATCHES_DISK));
	check->subject = read_module_name(problems, node);

	struct term *term = terms_add(&check->terms, SET_MODULES, check->subject);
	bool loaded = read_bool(problems, tree_get(node, "loaded"), "loaded", true);
	bool only_loadable = tree_get(node, MODULE_LOADABLE) && !tree_get(node, "loaded") &&
			     !asks_about_running_module(node);

	if (!only_loadable)
		expect_state(check, term, loaded);
	check->lends_version = loaded && !only_loadable;
	read_version(problems, tree_get(node, "version"), check, term, MODULE_VERSION);
	read_settings(problems, tree_get(node, "parameters"), "parameters", check, term);
	read_finding(problems, node, MODULE_LOADABLE, check, term);
	read_finding(problems, node, MODULE_OUT_OF_TREE, check, term);
	read_finding(problems, node, MODULE_MATCHES_DISK, check, term);
	if (!loaded && asks_about_running_module(node))
		problem_error(
			problems, node,
			"a module with \"loaded: false\" has no version or parameters to check, "
			"nor outOfTree or matchesDisk");
}
