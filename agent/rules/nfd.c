#include "rules/nfd.h"

#include "base/label.h"
#include "rules/nfd_match.h"
#include "rules/nfd_outputs.h"

#define IMPORTED_NAME_MAX 253

/* As in NFD, a mistake in an expression costs only its own rule. */
static void compile_check(struct problems *problems, const struct tree_node *node,
			  struct rule *rule, struct check *check)
{
	CLEANUP(problems_clear) struct problems own = { .file = problems->file };

	read_feature_check(&own, node, check);
	if (own.errors.count && !rule->mistake)
		rule->mistake = xstrdup(own.errors.items[0]);
	FOREACH(warning, own.warnings)
		if (!own.errors.count && problems->warnings.count < MAX_PROBLEMS)
			strv_add(&problems->warnings, *warning);
}

static void read_term(struct problems *problems, const struct tree_node *node, struct rule *rule,
		      struct checks *list)
{
	struct feature feature;

	if (!read_keys(problems, node, "a matchFeatures term",
		       KEYS("feature", "matchExpressions", "matchName")))
		return;

	const char *name = read_required(problems, node, "feature");

	if (!name)
		return;
	if (!feature_find(name, &feature)) {
		rule_mark_unsupported(rule, "it needs the feature %.100s, which is not supported",
				      name);
		return;
	}

	struct check *check = add_check(problems, node, rule, list, CHECK_FEATURE);

	if (!check)
		return;
	check->feature = feature;
	compile_check(problems, node, rule, check);
}

static void read_terms(struct problems *problems, const struct tree_node *group, struct rule *rule,
		       struct checks *list)
{
	struct tree_entries terms =
		read_list(problems, tree_get(group, "matchFeatures"), "matchFeatures", MAX_CHECKS);

	FOREACH(term, terms)
		read_term(problems, term->value, rule, list);
}

static void read_matchers(struct problems *problems, const struct tree_node *node,
			  struct rule *rule)
{
	struct tree_entries branches =
		read_list(problems, tree_get(node, "matchAny"), "matchAny", MAX_CHECKS);

	read_terms(problems, node, rule, &rule->checks.all);
	FOREACH(branch, branches)
		if (read_keys(problems, branch->value, "a matchAny entry", KEYS("matchFeatures")))
			read_terms(problems, branch->value, rule,
				   VECTOR_PUSH(rule->checks.branches));
}

static void read_rule(struct problems *problems, const struct tree_node *node, const char *object,
		      struct ruleset *ruleset)
{
	if (!read_keys(problems, node, "a NodeFeatureRule's rule",
		       KEYS("name", "labels", "vars", "matchFeatures", "matchAny", "labelsTemplate",
			    "varsTemplate", "extendedResources", "annotations", "taints")))
		return;

	struct rule *rule = VECTOR_PUSH(ruleset->rules);
	AUTO_FREE char *name =
		xstrndup(text_or(read_required(problems, node, "name"), ""), IMPORTED_NAME_MAX);

	rule->name = text_escape(name, true);
	rule->object = xstrdup(object);
	rule->format = FORMAT_NFD;
	rule->file = xstrdup(problems->file);
	rule->origin = origin_of(problems, node);
	read_matchers(problems, node, rule);
	nfd_read_outputs(problems, node, rule);
	/* Whatever else it needs, NFD would get nothing from it. */
	if (rule->mistake)
		free(TAKE(rule->unsupported));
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
