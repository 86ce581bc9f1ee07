#include "rules/nfd.h"

#include "base/label.h"
#include "decide/feature.h"
#include "rules/checks.h"

#define IMPORTED_NAME_MAX 253

PRINTF(2, 3)
static void mark_unsupported(struct rule *rule, const char *format, ...)
{
	va_list args;

	if (rule->unsupported)
		return;
	va_start(args, format);
	rule->unsupported = xvasprintf(format, args);
	va_end(args);
}

static void read_expression(struct problems *problems, const struct tree_node *node,
			    struct expression *expression)
{
	int operation;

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
		operation =
			read_required(problems, node, "op")
				? read_choice(problems, tree_get(node, "op"), "op", operation_names)
				: -1;
	}
	if (operation < 0)
		return;
	expression->operation = (enum operation)operation;
	prepare_expression(problems, node, expression);
}

static void read_expressions(struct problems *problems, const struct tree_node *node,
			     struct feature_check *check)
{
	struct tree_entries entries = read_map(problems, node, "matchExpressions", MAX_ENTRIES);
	bool modules = check->feature->uses == FACT_MODULES;

	check->has_expressions = node && !node->is_null;
	FOREACH(entry, entries) {
		struct expression *expression = VECTOR_PUSH(check->expressions);

		expression->key =
			modules ? module_name_from(entry->key->text) : xstrdup(entry->key->text);
		if (!expression->key) {
			problem_error(problems, entry->key, "\"%s\" is not a module name",
				      entry->key->text);
			expression->key = xstrdup("");
		}
		read_expression(problems, entry->value, expression);
		/* A module has no value, so any other operation on it could never hold. */
		if (modules && expression->operation != OP_EXISTS &&
		    expression->operation != OP_DOES_NOT_EXIST) {
			expression->operation = OP_IS_TRUE;
			problem_warning(problems, entry->value,
					"a module matches only Exists and DoesNotExist");
		}
	}
}

static void read_term(struct problems *problems, const struct tree_node *node, struct rule *rule,
		      unsigned branch)
{
	if (!read_keys(problems, node, "a matchFeatures term",
		       KEYS("feature", "matchExpressions", "matchName")))
		return;

	const char *name = read_required(problems, node, "feature");
	const struct feature *feature = name ? feature_find(name) : NULL;
	const struct tree_node *match_name = tree_get(node, "matchName");

	if (name && !feature)
		mark_unsupported(rule, "it needs the feature %.100s, which is not supported", name);

	struct check *check =
		feature ? add_check(problems, node, rule, CHECK_FEATURE, branch) : NULL;

	if (!check)
		return;
	rule->uses |= feature->uses;
	check->feature.feature = feature;
	read_expressions(problems, tree_get(node, "matchExpressions"), &check->feature);
	if (match_name && !match_name->is_null) {
		struct expression *expression = VECTOR_PUSH(check->feature.name);

		expression->key = xstrdup("a name");
		read_expression(problems, match_name, expression);
		if (feature->uses == FACT_MODULES)
			FOREACH(value, expression->values)
				text_replace(*value, '-', '_');
	}
	feature_check_prepare(&check->feature);
}

static void read_terms(struct problems *problems, const struct tree_node *group, struct rule *rule,
		       unsigned branch)
{
	struct tree_entries terms =
		read_list(problems, tree_get(group, "matchFeatures"), "matchFeatures", MAX_CHECKS);

	FOREACH(term, terms)
		read_term(problems, term->value, rule, branch);
}

static void add_label(struct rule *rule, const char *name, const char *value)
{
	AUTO_FREE char *key = strchr(name, '/') ? xstrdup(name) : xasprintf(NFD_DOMAIN "/%s", name);
	const char *element;
	const struct feature *source = feature_of_reference(value, &element);

	if (!label_key_is_valid(key) || label_key_is_reserved(key))
		mark_unsupported(rule, "the label key %.100s is not valid, or cannot be claimed",
				 key);
	else if (!source && !label_value_is_valid(value))
		mark_unsupported(rule, "the label value %.100s is %s", value,
				 *value == '@' ? "from a feature that is not supported"
					       : "not valid");
	else
		strmap_set(&rule->labels, key, value);
	if (source)
		rule->uses |= source->uses;
}

static void read_outputs(struct problems *problems, const struct tree_node *node, const char *key,
			 struct rule *rule)
{
	struct tree_entries entries = read_map(problems, tree_get(node, key), key, MAX_ENTRIES);

	FOREACH(entry, entries) {
		const char *value = read_scalar(problems, entry->value, "a value");

		if (!value)
			continue;
		strmap_set(&rule->outputs, entry->key->text, value);
		if (text_equal(key, "labels"))
			add_label(rule, entry->key->text, value);
	}
}

static void read_rule(struct problems *problems, const struct tree_node *node, const char *object,
		      struct ruleset *ruleset)
{
	static const char *const beyond_us[] = { "labelsTemplate", "varsTemplate",
						 "extendedResources", "annotations", "taints" };

	if (!read_keys(problems, node, "a NodeFeatureRule's rule",
		       KEYS("name", "labels", "vars", "matchFeatures", "matchAny", "labelsTemplate",
			    "varsTemplate", "extendedResources", "annotations", "taints")))
		return;

	struct rule *rule = VECTOR_PUSH(ruleset->rules);
	struct tree_entries branches =
		read_list(problems, tree_get(node, "matchAny"), "matchAny", MAX_CHECKS);
	AUTO_FREE char *name =
		xstrndup(text_or(read_required(problems, node, "name"), ""), IMPORTED_NAME_MAX);

	rule->name = text_escape(name, true);
	rule->object = xstrdup(object);
	rule->format = FORMAT_NFD;
	rule->file = xstrdup(problems->file);
	rule->origin = origin_of(problems, node);
	read_terms(problems, node, rule, 0);
	FOREACH(branch, branches)
		if (read_keys(problems, branch->value, "a matchAny entry", KEYS("matchFeatures")))
			read_terms(problems, branch->value, rule, ++rule->branches);
	read_outputs(problems, node, "labels", rule);
	read_outputs(problems, node, "vars", rule);

	for (size_t i = 0; i < ARRAY_SIZE(beyond_us); i++) {
		const struct tree_node *value = tree_get(node, beyond_us[i]);

		if (!value || (!value->entries.count && !tree_get_text(node, beyond_us[i])))
			continue;
		mark_unsupported(rule, "it uses %s, which is not supported", beyond_us[i]);
		rule->has_template |= text_ends_with(beyond_us[i], "Template");
	}
}

bool nfd_read(struct problems *problems, const struct tree_node *object, struct ruleset *ruleset)
{
	const char *kind = tree_get_text(object, "kind");
	const char *api = text_or(tree_get_text(object, "apiVersion"), "");

	if (text_equal(kind, "List") || text_equal(kind, "NodeFeatureRuleList")) {
		struct tree_entries items = tree_items(tree_get(object, "items"));
		bool any = !items.count;

		FOREACH(item, items)
			any |= nfd_read(problems, item->value, ruleset);
		return any;
	}
	if (!text_equal(kind, "NodeFeatureRule"))
		return false;

	const struct tree_node *spec = tree_get(object, "spec");
	AUTO_FREE char *name =
		xstrndup(text_or(tree_get_text(tree_get(object, "metadata"), "name"), "unnamed"),
			 IMPORTED_NAME_MAX);
	AUTO_FREE char *printable = text_escape(name, true);

	if (!text_equal(api, "nfd.k8s-sigs.io/v1alpha1") &&
	    !text_equal(api, "nfd.openshift.io/v1alpha1"))
		problem_error(
			problems, object,
			"apiVersion must be nfd.k8s-sigs.io/v1alpha1 or nfd.openshift.io/v1alpha1");
	read_keys(problems, object, "a NodeFeatureRule",
		  KEYS("spec", "apiVersion", "kind", "metadata", "status"));
	if (!spec) {
		problem_error(problems, object, "\"spec\" is missing");
	} else if (read_keys(problems, spec, "spec", KEYS("rules"))) {
		struct tree_entries rules =
			read_list(problems, tree_get(spec, "rules"), "rules", MAX_RULES);

		FOREACH(rule, rules)
			read_rule(problems, rule->value, printable, ruleset);
	}
	return true;
}

/* What the rules so far would have put into rule.matched, and cannot. */
struct losses {
	struct strmap lost; /* from an output to the rule that has it */
	struct strmap kept;
	const char *templated; /* a rule whose outputs could be anything */
};

static void depend_on(struct rule *rule, const struct losses *losses, const char *output)
{
	const char *source = output ? strmap_get(&losses->lost, output) : NULL;

	if (!source && !(output && strmap_has(&losses->kept, output)))
		source = losses->templated;
	if (source)
		mark_unsupported(rule, "it reads the output of rule \"%s\", which is skipped",
				 source);
}

static void check_dependencies(struct rule *rule, const struct losses *losses)
{
	FOREACH(check, rule->checks) {
		if (check->feature.feature->id != FEATURE_RULE_MATCHED)
			continue;
		FOREACH(expression, check->feature.expressions)
			depend_on(rule, losses, expression->key);
		FOREACH(expression, check->feature.name) {
			depend_on(rule, losses, NULL);
			FOREACH(output, losses->lost)
				if (expression_holds(expression, output->key))
					depend_on(rule, losses, output->key);
		}
	}
	FOREACH(label, rule->labels) {
		const char *element;
		const struct feature *source = feature_of_reference(label->value, &element);

		if (source && source->id == FEATURE_RULE_MATCHED)
			depend_on(rule, losses, element);
	}
}

void nfd_propagate_unsupported(struct ruleset *ruleset)
{
	struct losses losses = {};

	FOREACH(rule, ruleset->rules) {
		if (!rule->object)
			continue;
		check_dependencies(rule, &losses);
		FOREACH(output, rule->outputs)
			strmap_set(rule->unsupported ? &losses.lost : &losses.kept, output->key,
				   rule->name);
		if (rule->has_template)
			losses.templated = rule->name;
	}
	strmap_clear(&losses.lost);
	strmap_clear(&losses.kept);
}
