#include "rules/nfd.h"

#include "base/label.h"
#include "rules/nfd_match.h"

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

static void read_term(struct problems *problems, const struct tree_node *node, struct rule *rule,
		      struct checks *list)
{
	if (!read_keys(problems, node, "a matchFeatures term",
		       KEYS("feature", "matchExpressions", "matchName")))
		return;

	const char *name = read_required(problems, node, "feature");
	const struct feature *feature = name ? feature_find(name) : NULL;

	if (name && !feature)
		mark_unsupported(rule, "it needs the feature %.100s, which is not supported", name);

	struct check *check = feature ? add_check(problems, node, rule, list, CHECK_FEATURE) : NULL;

	if (check)
		read_feature_check(problems, node, feature, check);
}

static void read_terms(struct problems *problems, const struct tree_node *group, struct rule *rule,
		       struct checks *list)
{
	struct tree_entries terms =
		read_list(problems, tree_get(group, "matchFeatures"), "matchFeatures", MAX_CHECKS);

	FOREACH(term, terms)
		read_term(problems, term->value, rule, list);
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
	else if (source)
		terms_add(
			&rule_add_yield(rule, OUTPUT_LABEL, key, YIELD_REFERENCE, value)->reference,
			source->set, element);
	else
		rule_add_yield(rule, OUTPUT_LABEL, key, YIELD_TEXT, value);
}

static void read_outputs(struct problems *problems, const struct tree_node *node, const char *key,
			 struct rule *rule)
{
	struct tree_entries entries = read_map(problems, tree_get(node, key), key, MAX_ENTRIES);

	FOREACH(entry, entries) {
		const char *value = read_scalar(problems, entry->value, "a value");

		if (!value)
			continue;
		strmap_set(&rule->vars, entry->key->text, value);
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
	read_terms(problems, node, rule, &rule->checks.all);
	FOREACH(branch, branches)
		if (read_keys(problems, branch->value, "a matchAny entry", KEYS("matchFeatures")))
			read_terms(problems, branch->value, rule,
				   VECTOR_PUSH(rule->checks.branches));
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
	CLEANUP(term_list_clear) struct term_list terms = {};

	rule_list_terms(rule, &terms);
	FOREACH(term, terms) {
		if (!text_equal((*term)->set, SET_MATCHED))
			continue;
		depend_on(rule, losses, (*term)->name);
		FOREACH(name, (*term)->selectors)
			FOREACH(output, losses->lost)
				if (expression_holds(name, output->key) != TRUTH_NO)
					depend_on(rule, losses, output->key);
	}
}

void nfd_propagate_unsupported(struct ruleset *ruleset)
{
	struct losses losses = {};

	FOREACH(rule, ruleset->rules) {
		if (rule->format != FORMAT_NFD)
			continue;
		check_dependencies(rule, &losses);
		FOREACH(output, rule->vars)
			strmap_set(rule->unsupported ? &losses.lost : &losses.kept, output->key,
				   rule->name);
		if (rule->has_template)
			losses.templated = rule->name;
	}
	strmap_clear(&losses.lost);
	strmap_clear(&losses.kept);
}
