#include "rules/native.h"

#include "base/label.h"
#include "rules/checks.h"
#include "rules/digest.h"
#include "rules/labels.h"

/* NAME.version and NAME.managed must still be valid keys. */
#define RULE_NAME_MAX (LABEL_MAX - sizeof(SUFFIX_MANAGED) + 1)

static char *read_name(struct problems *problems, const struct tree_node *rule)
{
	const char *name = read_required(problems, rule, "name");

	if (!name)
		return xstrdup("");
	if (strlen(name) > RULE_NAME_MAX || !label_value_is_valid(name))
		problem_error(problems, tree_get(rule, "name"),
			      "\"%s\" cannot name a rule: use at most %zu letters, digits, '-', "
			      "'_' or '.', with a letter or digit at each end",
			      name, RULE_NAME_MAX);
	if (own_suffix_of(name))
		problem_error(problems, tree_get(rule, "name"),
			      "a rule's name cannot end in %s, which the agent adds itself",
			      own_suffix_of(name));
	return xstrndup(name, LABEL_MAX);
}

static void read_when(struct problems *problems, const struct tree_node *node, struct rule *rule)
{
	if (!node || !read_keys(problems, node, "when", KEYS(CHECK_KEYS, "anyOf")))
		return;
	if (!read_clause(problems, node, rule, &rule->when))
		problem_error(
			problems, node,
			"when has no check; give it modules, devices, paths, kernel or anyOf");
	rule->has_when = true;
	rule->when_hash = xasprintf("%08x", (unsigned)clause_digest(&rule->when));
}

static void read_rule(struct problems *problems, const struct tree_node *document,
		      const struct tree_node *node, struct ruleset *ruleset)
{
	if (!read_keys(problems, node, "a rule",
		       KEYS("name", CHECK_KEYS, "anyOf", "needs", "when", "labels", "required",
			    "dryRun", "nodeSelector")))
		return;

	struct rule *rule = VECTOR_PUSH(ruleset->rules);

	rule->name = read_name(problems, node);
	rule->file = xstrdup(problems->file);
	rule->origin = origin_of(problems, node);
	rule->required = read_bool(problems, tree_get(node, "required"), "required", false);
	rule->dry_run = read_bool(problems, tree_get(node, "dryRun"), "dryRun", false);
	read_when(problems, tree_get(node, "when"), rule);
	read_needs(problems, tree_get(node, "needs"), rule);
	if (!read_clause(problems, node, rule, &rule->checks) && !rule->needs.count)
		problem_error(problems, node,
			      "rule \"%s\" has no check; give it modules, devices, paths or anyOf",
			      rule->name);

	add_own_labels(rule);
	read_labels(problems, tree_get(document, "labels"), rule);
	read_labels(problems, tree_get(node, "labels"), rule);
	read_selector(problems, tree_get(document, "nodeSelector"), &rule->selector);
	read_selector(problems, tree_get(node, "nodeSelector"), &rule->selector);
}

/* Maps each name in the list under this key to where it was written. */
static void read_rule_names(struct problems *problems, const struct tree_node *document,
			    const char *key, const char *what, struct strmap *map)
{
	struct tree_entries items = read_list(problems, tree_get(document, key), key, MAX_ENTRIES);

	FOREACH(item, items) {
		CLEANUP(strv_clear) struct strv names = {};
		AUTO_FREE char *origin = origin_of(problems, item->value);

		strv_split(&names, read_text(problems, item->value, what), ",");
		FOREACH(name, names)
			if (map->count < MAX_RULES)
				strmap_set(map, *name, origin);
	}
}

void native_read(struct problems *problems, const struct tree_node *document,
		 struct ruleset *ruleset)
{
	if (!read_keys(problems, document, "a rule file",
		       KEYS("rules", "labels", "nodeSelector", "skippedRules", "requiredRules")))
		return;

	struct tree_entries rules =
		read_list(problems, tree_get(document, "rules"), "rules", MAX_RULES);

	read_rule_names(problems, document, "skippedRules", "a skipped rule's name",
			&ruleset->skipped);
	read_rule_names(problems, document, "requiredRules", "a required rule's name",
			&ruleset->required);
	FOREACH(rule, rules)
		read_rule(problems, document, rule->value, ruleset);

	if (!rules.count) {
		/* They apply to no rule yet, but a mistake in them is worth telling. */
		CLEANUP(rule_clear) struct rule scratch = { .name = xstrdup("") };

		read_labels(problems, tree_get(document, "labels"), &scratch);
		read_selector(problems, tree_get(document, "nodeSelector"), &scratch.selector);
	}
}
