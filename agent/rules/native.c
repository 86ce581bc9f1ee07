#include "rules/native.h"

#include "base/label.h"
#include "rules/checks.h"

/* NAME.version and NAME.managed must still be valid keys. */
#define RULE_NAME_MAX (LABEL_MAX - sizeof(SUFFIX_MANAGED) + 1)

static const char *const own_suffixes[] = { SUFFIX_VERSION, SUFFIX_COUNT, SUFFIX_MANAGED };

static bool check_key(struct problems *problems, const struct tree_node *key)
{
	bool valid = label_key_is_valid(key->text);

	if (!valid)
		problem_error(problems, key,
			      "\"%s\" is not a label key: an optional lower-case domain and '/', "
			      "then " LABEL_SYNTAX,
			      key->text);
	return valid;
}

static const char *read_label_value(struct problems *problems, const struct tree_node *node)
{
	const char *value = read_scalar(problems, node, "a label's value");

	if (!value || label_value_is_valid(value))
		return value;
	problem_error(problems, node, "\"%s\" is not a label value: " LABEL_SYNTAX, value);
	return NULL;
}

static bool is_own_key(const char *rule, const char *key)
{
	AUTO_FREE char *base = label_key_for(rule, "");

	if (!text_starts_with(key, base))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(own_suffixes); i++)
		if (text_equal(key + strlen(base), own_suffixes[i]))
			return true;
	return text_equal(key, base);
}

static void read_labels(struct problems *problems, const struct tree_node *node, struct rule *rule)
{
	struct tree_entries entries = read_map(problems, node, "labels", MAX_ENTRIES);

	FOREACH(entry, entries) {
		const char *key = entry->key->text, *earlier = strmap_get(&rule->labels, key);
		const char *value = read_label_value(problems, entry->value);

		if (!check_key(problems, entry->key) || !value)
			continue;
		if (label_key_is_reserved(key))
			problem_error(problems, entry->key,
				      "\"%s\" cannot be claimed: kubernetes.io and k8s.io are "
				      "reserved, except " NFD_DOMAIN,
				      key);
		else if (is_own_key(rule->name, key))
			problem_error(problems, entry->key,
				      "the agent sets \"%s\" itself, for rule %s", key, rule->name);
		else if (earlier && !text_equal(earlier, value))
			problem_warning(problems, entry->key,
					"%s is \"%s\" for the file and \"%s\" in rule %s; the "
					"rule's value wins",
					key, earlier, value, rule->name);
		strmap_set(&rule->labels, key, value);
	}
}

static void read_requirement(struct problems *problems, const struct tree_node *node,
			     struct expressions *selector)
{
	const char *const *names = operation_names;

	if (!read_keys(problems, node, "a selector's expression",
		       KEYS("key", "operator", "values")))
		return;

	const char *key = read_required(problems, node, "key");
	int operation = -1;

	if (read_required(problems, node, "operator"))
		operation = read_choice(problems, tree_get(node, "operator"), "operator",
					KEYS(names[OP_IN], names[OP_NOT_IN], names[OP_EXISTS],
					     names[OP_DOES_NOT_EXIST]));
	if (!key || !check_key(problems, tree_get(node, "key")) || operation < 0)
		return;

	struct expression *expression = VECTOR_PUSH(*selector);
	struct tree_entries values =
		read_list(problems, tree_get(node, "values"), "values", MAX_ENTRIES);

	*expression =
		(struct expression){ .key = xstrdup(key), .operation = (enum operation)operation };
	FOREACH(value, values)
		strv_add(&expression->values,
			 text_or(read_label_value(problems, value->value), ""));
	prepare_expression(problems, node, expression);
}

static void read_selector(struct problems *problems, const struct tree_node *node,
			  struct expressions *selector)
{
	if (!node || node->is_null ||
	    !read_keys(problems, node, "nodeSelector", KEYS("matchLabels", "matchExpressions")))
		return;

	struct tree_entries labels =
		read_map(problems, tree_get(node, "matchLabels"), "matchLabels", MAX_ENTRIES);
	struct tree_entries requirements = read_list(problems, tree_get(node, "matchExpressions"),
						     "matchExpressions", MAX_ENTRIES);

	FOREACH(label, labels) {
		const char *value = read_label_value(problems, label->value);

		if (!check_key(problems, label->key) || !value)
			continue;

		struct expression *expression = VECTOR_PUSH(*selector);

		*expression =
			(struct expression){ .key = xstrdup(label->key->text), .operation = OP_IN };
		strv_add(&expression->values, value);
	}
	FOREACH(requirement, requirements)
		read_requirement(problems, requirement->value, selector);
}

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
	for (size_t i = 0; i < ARRAY_SIZE(own_suffixes); i++)
		if (text_ends_with(name, own_suffixes[i]))
			problem_error(problems, tree_get(rule, "name"),
				      "a rule's name cannot end in %s, which the agent adds itself",
				      own_suffixes[i]);
	return xstrndup(name, LABEL_MAX);
}

static void read_branches(struct problems *problems, const struct tree_node *node,
			  struct rule *rule)
{
	struct tree_entries branches = read_list(problems, node, "anyOf", MAX_CHECKS);

	if (node && !tree_items(node).count)
		problem_error(problems, node, "anyOf has no branch");
	/* Without dashes, "modules" and "paths" would be one branch that needs both. */
	if (node && node->kind == TREE_MAP && node->entries.count > 1)
		problem_error(problems, node, "anyOf is a list: start each branch with \"- \"");

	FOREACH(branch, branches)
		if (read_keys(problems, branch->value, "a branch of anyOf",
			      KEYS("modules", "devices", "paths")) &&
		    !read_checks(problems, branch->value, rule, ++rule->branches))
			problem_error(
				problems, branch->value,
				"this branch has no check; give it modules, devices or paths");
}

static void read_rule(struct problems *problems, const struct tree_node *document,
		      const struct tree_node *node, struct ruleset *ruleset)
{
	if (!read_keys(problems, node, "a rule",
		       KEYS("name", "modules", "devices", "paths", "anyOf", "labels", "required",
			    "nodeSelector")))
		return;

	struct rule *rule = VECTOR_PUSH(ruleset->rules);

	rule->name = read_name(problems, node);
	rule->file = xstrdup(problems->file);
	rule->origin = origin_of(problems, node);
	rule->required = read_bool(problems, tree_get(node, "required"), "required", false);
	if (!read_checks(problems, node, rule, 0) && !tree_get(node, "anyOf"))
		problem_error(problems, node,
			      "rule \"%s\" has no check; give it modules, devices, paths or anyOf",
			      rule->name);
	read_branches(problems, tree_get(node, "anyOf"), rule);

	read_labels(problems, tree_get(document, "labels"), rule);
	read_labels(problems, tree_get(node, "labels"), rule);
	read_selector(problems, tree_get(document, "nodeSelector"), &rule->selector);
	read_selector(problems, tree_get(node, "nodeSelector"), &rule->selector);
}

void native_read(struct problems *problems, const struct tree_node *document,
		 struct ruleset *ruleset)
{
	if (!read_keys(problems, document, "a rule file",
		       KEYS("rules", "labels", "nodeSelector", "skippedRules")))
		return;

	struct tree_entries rules =
		read_list(problems, tree_get(document, "rules"), "rules", MAX_RULES);
	struct tree_entries skips = read_list(problems, tree_get(document, "skippedRules"),
					      "skippedRules", MAX_ENTRIES);

	FOREACH(skip, skips) {
		CLEANUP(strv_clear) struct strv names = {};

		strv_split(&names, read_text(problems, skip->value, "a skipped rule's name"), ",");
		FOREACH(name, names)
			if (ruleset->skipped.count < MAX_RULES)
				strmap_set(&ruleset->skipped, *name, NULL);
	}
	FOREACH(rule, rules)
		read_rule(problems, document, rule->value, ruleset);

	if (!rules.count) {
		/* They apply to no rule yet, but a mistake in them is worth telling. */
		CLEANUP(rule_clear) struct rule scratch = { .name = xstrdup("") };

		read_labels(problems, tree_get(document, "labels"), &scratch);
		read_selector(problems, tree_get(document, "nodeSelector"), &scratch.selector);
	}
}
