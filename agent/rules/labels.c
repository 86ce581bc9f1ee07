#include "rules/labels.h"

#include "base/label.h"
#include "rules/values.h"

static const char *const own_suffixes[] = { SUFFIX_VERSION, SUFFIX_COUNT, SUFFIX_MANAGED };

const char *own_suffix_of(const char *text)
{
	for (size_t i = 0; i < ARRAY_SIZE(own_suffixes); i++)
		if (text_ends_with(text, own_suffixes[i]))
			return own_suffixes[i];
	return NULL;
}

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

static struct check *first_check(const struct checks *checks, enum check_kind kind)
{
	FOREACH(check, *checks)
		if (check->kind == kind)
			return check;
	return NULL;
}

static bool has_check(const struct rule *rule, enum check_kind kind)
{
	FOREACH(branch, rule->checks.branches)
		if (first_check(branch, kind))
			return true;
	return first_check(&rule->checks.all, kind);
}

static void add_own_label(struct rule *rule, const char *suffix, enum yield_kind kind,
			  const char *text)
{
	AUTO_FREE char *key = label_key_for(rule->name, suffix);

	rule_add_yield(rule, OUTPUT_LABEL, key, kind, text);
}

void add_own_labels(struct rule *rule)
{
	add_own_label(rule, "", YIELD_TEXT, LABEL_READY);
	if (has_check(rule, CHECK_MODULE))
		add_own_label(rule, SUFFIX_VERSION, YIELD_VERSION, NULL);
	if (has_check(rule, CHECK_DEVICE))
		add_own_label(rule, SUFFIX_COUNT, YIELD_COUNT, NULL);
}

/* Has the attribute read from the devices of the first device check, if there is one. */
static bool want_attribute(const struct checks *checks, const char *path)
{
	struct check *check = first_check(checks, CHECK_DEVICE);

	if (!check)
		return false;
	FOREACH(term, check->terms)
		expressions_add(&term->extras, PLACE_ATTRIBUTE, path, OP_EXISTS)->polled = true;
	return true;
}

static const char *read_attribute_value(struct problems *problems, const struct tree_node *node,
					struct rule *rule)
{
	read_keys(problems, node, "a label's value", KEYS("attribute"));

	const char *path = read_required(problems, node, "attribute");

	if (!path || !check_attribute_name(problems, tree_get(node, "attribute"), path))
		return NULL;
	warn_of_typed_text(problems, tree_get(node, "attribute"), path);
	if (*rule->name && !has_check(rule, CHECK_DEVICE))
		problem_error(
			problems, node,
			"rule %s has no device to read %s from; give it a check under devices",
			rule->name, path);
	if (!want_attribute(&rule->checks.all, path))
		FOREACH(branch, rule->checks.branches)
			want_attribute(branch, path);
	return path;
}

static void read_label(struct problems *problems, const struct tree_entry *entry, struct rule *rule)
{
	const char *key = entry->key->text;
	const struct yield *earlier = rule_find_yield(rule, OUTPUT_LABEL, key);
	enum yield_kind kind = entry->value->kind == TREE_MAP ? YIELD_ATTRIBUTE : YIELD_TEXT;
	const char *text = kind == YIELD_TEXT ? read_label_value(problems, entry->value)
					      : read_attribute_value(problems, entry->value, rule);

	if (!check_key(problems, entry->key) || !text)
		return;
	if (label_key_is_reserved(key))
		problem_error(problems, entry->key,
			      "\"%s\" cannot be claimed: kubernetes.io and k8s.io are reserved, "
			      "except " NFD_DOMAIN,
			      key);
	else if (is_own_key(rule->name, key))
		problem_error(problems, entry->key, "the agent sets \"%s\" itself, for rule %s",
			      key, rule->name);
	else if (earlier && !text_equal(earlier->text, text))
		problem_warning(problems, entry->key,
				"%s is \"%s\" for the file and \"%s\" in rule %s; the rule's value "
				"wins",
				key, earlier->text, text, rule->name);
	rule_add_yield(rule, OUTPUT_LABEL, key, kind, text);
}

void read_labels(struct problems *problems, const struct tree_node *node, struct rule *rule)
{
	struct tree_entries entries = read_map(problems, node, "labels", MAX_ENTRIES);

	FOREACH(entry, entries)
		read_label(problems, entry, rule);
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

	struct expression *expression =
		expressions_add(selector, PLACE_PROPERTY, key, (enum operation)operation);
	struct tree_entries values =
		read_list(problems, tree_get(node, "values"), "values", MAX_ENTRIES);

	FOREACH(value, values)
		strv_add(&expression->values,
			 text_or(read_label_value(problems, value->value), ""));
	prepare_expression(problems, node, expression);
}

void read_selector(struct problems *problems, const struct tree_node *node,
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

		struct expression *expression =
			expressions_add(selector, PLACE_PROPERTY, label->key->text, OP_IN);

		strv_add(&expression->values, value);
	}
	FOREACH(requirement, requirements)
		read_requirement(problems, requirement->value, selector);
}
