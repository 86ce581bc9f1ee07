#include "rules/nfd_match.h"

#include "rules/values.h"

/* No property has this name, so a test of it sees an absent value. */
#define NO_SUCH_ELEMENT "(none)"

static void describe(struct check *check, const char *title, const struct expression *expression)
{
	check_expect(check, "%s %s", title, operation_names[expression->operation]);
	FOREACH(value, expression->values)
		buffer_printf(&check->expected, "%s\"%s\"",
			      value == expression->values.items ? " " : "|", *value);
}

static void read_expression(struct problems *problems, const struct tree_node *node,
			    struct expression *expression)
{
	int operation = -1;

	if (node->kind != TREE_MAP) {
		/* The short form of early releases: values mean In, and nothing means Exists. */
		read_values(problems, node, "a value", &expression->values);
		operation = expression->values.count ? OP_IN : OP_EXISTS;
	} else {
		read_keys(problems, node, "an expression", KEYS("op", "value", "type"));
		read_values(problems, tree_get(node, "value"), "value", &expression->values);
		expression->as_version =
			tree_get_text(node, "type") &&
			read_choice(problems, tree_get(node, "type"), "type", KEYS("version")) == 0;
		if (read_required(problems, node, "op"))
			operation =
				read_choice(problems, tree_get(node, "op"), "op", operation_names);
	}
	if (operation < 0)
		return;
	expression->operation = (enum operation)operation;
	if (!prepare_expression(problems, node, expression))
		expression->operation = OP_IS_TRUE;
}

static struct term *add_term(struct check *check, const struct feature *feature, const char *name)
{
	struct term *term = terms_add(&check->terms, feature->set, name);

	term->lack = feature->lack;
	if (feature->select)
		feature->select(term);
	return term;
}

/* A test of the one value that a module, or a member of a set of values, has. */
static struct expression *add_value_test(struct term *term, const struct feature *feature)
{
	const char *key = feature->shape == FEATURE_MODULES ? MODULE_STATE : VALUE;
	struct expression *test = expressions_add(&term->tests, PLACE_PROPERTY, key, OP_EXISTS);

	test->view = feature->presence;
	return test;
}

static struct expression *add_element_test(struct term *term, const struct element *element)
{
	if (!element)
		return expressions_add(&term->tests, PLACE_PROPERTY, NO_SUCH_ELEMENT, OP_EXISTS);

	/* What cannot change says which devices are meant, and so which are worth a closer look. */
	bool selects = element->place == PLACE_PROPERTY && !term->one_test_suffices;
	struct expression *test =
		expressions_add(selects ? &term->selectors : &term->tests, element->place,
				text_or(element->key, element->name), OP_EXISTS);

	test->of_name = !element->key;
	test->polled = element->changes_silently;
	test->view = element->view;
	return test;
}

static void read_module_test(struct problems *problems, const struct tree_entry *entry,
			     const struct feature *feature, struct check *check)
{
	AUTO_FREE char *name = module_name_from(entry->key->text);

	if (!name)
		problem_error(problems, entry->key, "\"%s\" is not a module name",
			      entry->key->text);

	struct expression *test =
		add_value_test(add_term(check, feature, text_or(name, "")), feature);

	read_expression(problems, entry->value, test);
	describe(check, text_or(name, ""), test);
	/* A module has no value, so any other operation on it could never hold. */
	if (test->operation != OP_EXISTS && test->operation != OP_DOES_NOT_EXIST) {
		test->operation = OP_IS_TRUE;
		problem_warning(problems, entry->value,
				"a module matches only Exists and DoesNotExist");
	}
}

static void read_expressions(struct problems *problems, const struct tree_node *node,
			     const struct feature *feature, struct check *check)
{
	struct tree_entries entries = read_map(problems, node, "matchExpressions", MAX_ENTRIES);

	/* Even an empty set of expressions needs one device. */
	if (feature->shape == FEATURE_DEVICES && node && !node->is_null)
		add_term(check, feature, NULL);
	FOREACH(entry, entries) {
		const char *name = entry->key->text;
		struct expression *test = NULL;

		switch (feature->shape) {
		case FEATURE_MODULES:
			read_module_test(problems, entry, feature, check);
			continue;
		case FEATURE_VALUES:
			test = add_value_test(add_term(check, feature, name), feature);
			break;
		case FEATURE_DEVICES:
			test = add_element_test(check->terms.items, feature_element(feature, name));
			break;
		}
		read_expression(problems, entry->value, test);
		describe(check, name, test);
	}
}

/* The names of a device's elements are fixed, so some device must have one of those that match. */
static void match_element_names(struct term *term, const struct feature *feature,
				const struct expression *name)
{
	term->one_test_suffices = true;
	for (const struct element *element = feature->elements; element->name; element++)
		if (expression_holds(name, element->name) == TRUTH_YES)
			add_element_test(term, element);
}

static void read_match_name(struct problems *problems, const struct tree_node *node,
			    const struct feature *feature, struct check *check)
{
	CLEANUP(expressions_clear) struct expressions unstored = {};
	struct term *term = add_term(check, feature, NULL);
	struct expressions *list = feature->shape == FEATURE_DEVICES ? &unstored : &term->selectors;
	struct expression *name = expressions_add(list, PLACE_PROPERTY, "a name", OP_EXISTS);

	name->of_name = true;
	read_expression(problems, node, name);
	if (feature->shape == FEATURE_MODULES)
		FOREACH(value, name->values)
			text_replace(*value, '-', '_');
	describe(check, name->key, name);
	if (feature->shape == FEATURE_DEVICES)
		match_element_names(term, feature, name);
	else
		add_value_test(term, feature);
}

void read_feature_check(struct problems *problems, const struct tree_node *node,
			const struct feature *feature, struct check *check)
{
	const struct tree_node *match_name = tree_get(node, "matchName");

	check->subject = xstrdup(feature->name);
	read_expressions(problems, tree_get(node, "matchExpressions"), feature, check);
	if (match_name && !match_name->is_null)
		read_match_name(problems, match_name, feature, check);
	if (!check->expected.length)
		check_expect(check, "anything");
}
