#include "decide/roles.h"

#include "base/label.h"
#include "decide/holds.h"

static void add_names(struct strmap *skipped, const struct strv *names)
{
	FOREACH(name, *names)
		strmap_set(skipped, *name, NULL);
}

static void add_annotated(struct strmap *skipped, const struct node *node)
{
	CLEANUP(strv_clear) struct strv names = {};

	/* A space may be part of an imported rule's name, or may separate names. */
	strv_split(&names, node_annotation(node, ANNOTATION_SKIP), ",\n");
	strv_split(&names, node_annotation(node, ANNOTATION_SKIP), ", \n");
	add_names(skipped, &names);
}

/* The label NAME.managed=false stands in for a skip that we cannot see. */
static void add_marked(struct strmap *skipped, const struct strmap *labels)
{
	FOREACH(label, *labels) {
		if (!text_starts_with(label->key, LABEL_PREFIX) ||
		    !text_ends_with(label->key, SUFFIX_MANAGED) ||
		    !text_equal(label->value, "false"))
			continue;

		const char *rest = label->key + strlen(LABEL_PREFIX);
		AUTO_FREE char *name = xstrndup(rest, strlen(rest) - strlen(SUFFIX_MANAGED));

		strmap_set(skipped, name, NULL);
	}
}

/* The skips that the Node itself asks for or remembers. */
static void add_skips_of_node(struct strmap *skipped, const struct goal *goal)
{
	const struct ruleset *ruleset = goal->damper->ruleset;

	add_annotated(skipped, goal->node);
	if (goal->settings.first_labels)
		add_marked(skipped, goal->settings.first_labels);
	else if (ruleset->incomplete)
		add_marked(skipped, &goal->node->values[OUTPUT_LABEL]);
	FOREACH(file, goal->node->state.files)
		if (holds_is_unreadable(ruleset, file->path))
			add_names(skipped, &file->skipped);
}

static bool is_named(const struct rule *rule, const struct strmap *skipped)
{
	if (strmap_has(skipped, rule->name))
		return true;
	if (rule->format != FORMAT_NFD)
		return false;

	/* An imported rule becomes OBJECT/NAME when another rule takes its name. */
	size_t length = strlen(rule->object);

	return text_starts_with(rule->name, rule->object) && rule->name[length] == '/' &&
	       strmap_has(skipped, rule->name + length + 1);
}

static bool is_selected(const struct rule *rule, const struct node *node)
{
	if (!node || !rule->selector.count)
		return true;
	return !node->only_own_labels &&
	       selector_matches(&rule->selector, &node->values[OUTPUT_LABEL]);
}

void roles_assign(struct goal *goal)
{
	const struct ruleset *ruleset = goal->damper->ruleset;
	CLEANUP(strmap_clear) struct strmap skipped = {};

	strmap_merge(&skipped, &ruleset->skipped);
	if (goal->node)
		add_skips_of_node(&skipped, goal);

	bool skips_all = strmap_has(&skipped, "*");

	goal->roles = xcalloc(ruleset->rules.count * sizeof(*goal->roles));
	for (size_t i = 0; i < ruleset->rules.count; i++) {
		const struct rule *rule = &ruleset->rules.items[i];

		if (skips_all || rule->unsupported || (skipped.count && is_named(rule, &skipped)))
			goal->roles[i] = ROLE_SKIPPED;
		else if (!is_selected(rule, goal->node))
			goal->roles[i] = ROLE_UNSELECTED;
	}
}
