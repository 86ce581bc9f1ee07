#include "rules/nfd_outputs.h"

#include "base/label.h"

/* Returns whether the reference can be followed. */
static bool add_reference(struct rule *rule, const char *reference)
{
	struct feature feature;
	const char *element = feature_of_reference(reference, &feature);

	if (element)
		terms_add(&rule->references, feature.set, element)->spelling = xstrdup(reference);
	return element;
}

static void add_output(struct problems *problems, const struct tree_node *at, struct rule *rule,
		       const struct output *output)
{
	const struct output_type *type = output_types[output->kind];
	bool takes_references = output->kind == OUTPUT_LABEL || output->kind == OUTPUT_RESOURCE;
	bool is_reference = takes_references && *output->value == '@';

	if (!type->key_is_valid(output->key)) {
		problem_warning(
			problems, at,
			"the %s %.100s is left out: its key is not valid, or cannot be claimed",
			type->name, output->key);
	} else if (is_reference) {
		if (!add_reference(rule, output->value))
			rule_mark_unsupported(rule, "it needs %.100s, which is not supported",
					      output->value);
		rule_add_yield(rule, output->kind, output->key, YIELD_COMPUTED, output->value);
	} else if (type->value_is_valid(output->value)) {
		rule_add_yield(rule, output->kind, output->key, YIELD_TEXT, output->value);
	} else {
		problem_warning(problems, at,
				"the %s %.100s is left out: \"%.100s\" is no valid value",
				type->name, output->key, output->value);
	}
}

/* A key with no domain gets NFD's, unless the rule also has it with that domain. */
static void read_keyed(struct problems *problems, const struct tree_node *node, struct rule *rule,
		       enum output_kind kind)
{
	const char *name = output_types[kind]->plural;
	const struct tree_node *map = tree_get(node, name);
	struct tree_entries entries = read_map(problems, map, name, MAX_ENTRIES);

	FOREACH(entry, entries) {
		const char *value = read_scalar(problems, entry->value, "a value");
		AUTO_FREE char *key = label_key_in_nfd_domain(entry->key->text);

		if (value && kind == OUTPUT_LABEL)
			strmap_set(&rule->labels, entry->key->text, value);
		if (value && (text_equal(key, entry->key->text) || !tree_get(map, key)))
			add_output(problems, entry->key, rule,
				   &(struct output){ kind, key, (char *)value });
	}
}

static void read_vars(struct problems *problems, const struct tree_node *node, struct rule *rule)
{
	struct tree_entries entries = read_map(problems, node, "vars", MAX_ENTRIES);

	FOREACH(entry, entries)
		strmap_set(&rule->vars, entry->key->text,
			   text_or(read_scalar(problems, entry->value, "a value"), ""));
}

static void read_taints(struct problems *problems, const struct tree_node *node, struct rule *rule)
{
	struct tree_entries taints = read_list(problems, node, "taints", MAX_ENTRIES);

	FOREACH(entry, taints) {
		const struct tree_node *taint = entry->value;

		if (!read_keys(problems, taint, "a taint",
			       KEYS("key", "value", "effect", "timeAdded")))
			continue;

		AUTO_FREE char *key = xasprintf("%s:%s", text_or(tree_get_text(taint, "key"), ""),
						text_or(tree_get_text(taint, "effect"), ""));
		const char *value = text_or(tree_get_text(taint, "value"), "");

		add_output(problems, taint, rule,
			   &(struct output){ OUTPUT_TAINT, key, (char *)value });
	}
}

static void read_template(struct problems *problems, const struct tree_node *node, const char *name,
			  struct rule *rule, struct template *template)
{
	const struct tree_node *at = tree_get(node, name);
	const char *source = at && !at->is_null ? read_scalar(problems, at, name) : NULL;
	AUTO_FREE char *error = NULL;

	/* With no matcher, NFD never runs it. */
	if (!source || !*source ||
	    (!rule->checks.all.count && !rule->checks.branches.count && !rule->unsupported))
		return;

	switch (template_parse(template, source, &error)) {
	case TEMPLATE_SOUND:
		break;
	case TEMPLATE_INVALID:
		text_assign(&rule->mistake, xasprintf("its %s is not valid: %s", name, error));
		break;
	case TEMPLATE_UNSUPPORTED:
		rule_mark_unsupported(rule, "its %s uses %s, which is not supported", name, error);
		break;
	}
}

/* A key that the template spells out is the rule's own, like one under `labels`. */
static void claim_template_keys(struct rule *rule)
{
	CLEANUP(strv_clear) struct strv globs = {};

	template_list_keys(rule->labels_template.source, &globs);
	for (size_t i = 0; i < globs.count && i < MAX_ENTRIES; i++) {
		AUTO_FREE char *key = label_key_in_nfd_domain(globs.items[i]);

		if (label_type.key_is_valid(key))
			rule_add_yield(rule, OUTPUT_LABEL, key, YIELD_COMPUTED, NULL);
	}
}

static void add_template_references(struct rule *rule)
{
	const char *rest = rule->labels_template.source;

	while ((rest = strstr(rest, "=@")) && rule->references.count < MAX_ENTRIES) {
		rest += strlen("=");

		AUTO_FREE char *reference =
			xstrndup(rest, 1 + strspn(rest + 1, ALPHANUMERIC "-_./"));

		if (text_starts_with(rest + strlen(reference), "{{") &&
		    text_ends_with(reference, "."))
			rule_mark_unsupported(rule, "its labelsTemplate makes up an @ reference, "
						    "which is not supported");
		else if (!add_reference(rule, reference))
			rule_mark_unsupported(rule, "it needs %.100s, which is not supported",
					      reference);
	}
}

/* A template may ask for any element of a device that matched. */
static void want_all_elements(struct checks *checks)
{
	FOREACH(check, *checks)
		FOREACH(term, check->terms)
			for (const struct element *each = check->feature.elements;
			     each && each->name; each++)
				if (each->place == PLACE_ATTRIBUTE)
					expressions_add(&term->extras, each->place, each->key,
							OP_EXISTS)
						->polled = each->changes_silently;
}

void nfd_read_outputs(struct problems *problems, const struct tree_node *node, struct rule *rule)
{
	read_keyed(problems, node, rule, OUTPUT_LABEL);
	read_keyed(problems, node, rule, OUTPUT_ANNOTATION);
	read_keyed(problems, node, rule, OUTPUT_RESOURCE);
	read_taints(problems, tree_get(node, "taints"), rule);
	read_vars(problems, tree_get(node, "vars"), rule);
	read_template(problems, node, "labelsTemplate", rule, &rule->labels_template);
	read_template(problems, node, "varsTemplate", rule, &rule->vars_template);

	if (rule->labels_template.source) {
		claim_template_keys(rule);
		add_template_references(rule);
	}
	if (!rule_has_template(rule))
		return;
	want_all_elements(&rule->checks.all);
	FOREACH(branch, rule->checks.branches)
		want_all_elements(branch);
}
