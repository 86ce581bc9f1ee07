#include "decide/dependents.h"

struct named_rule {
	const char *name;
	size_t rule;
};

struct ordering {
	const struct ruleset *ruleset;
	VECTOR(struct named_rule) by_name;
	bool *is_placed;
	struct dependents *dependents;
};

static int compare_dependents(const void *a, const void *b)
{
	const struct dependent *x = a, *y = b;
	int order = strcmp(x->set, y->set);

	return order ? order : strcmp(x->name, y->name);
}

static void place(struct ordering *ordering, size_t rule)
{
	if (ordering->is_placed[rule])
		return;
	ordering->is_placed[rule] = true;
	FOREACH(name, ordering->ruleset->rules.items[rule].needs) {
		const struct named_rule *needed = VECTOR_FIND(ordering->by_name, *name);

		if (needed)
			place(ordering, needed->rule);
	}
	*VECTOR_PUSH(ordering->dependents->order) = rule;
}

/* Imported rules keep their own order, since each can read those before it. */
static void order_rules(struct dependents *dependents, const struct ruleset *ruleset)
{
	size_t count = ruleset->rules.count;
	AUTO_FREE bool *is_placed = xcalloc(count * sizeof(*is_placed));
	struct ordering ordering = { ruleset, .is_placed = is_placed, .dependents = dependents };

	for (size_t i = 0; i < count; i++)
		*VECTOR_PUSH(ordering.by_name) =
			(struct named_rule){ ruleset->rules.items[i].name, i };
	VECTOR_SORT(ordering.by_name, compare_items_by_name);
	for (size_t i = 0; i < count; i++)
		if (ruleset->rules.items[i].format == FORMAT_NFD)
			place(&ordering, i);
	for (size_t i = 0; i < count; i++)
		place(&ordering, i);
	free(ordering.by_name.items);
}

struct dependents dependents_build(const struct ruleset *ruleset)
{
	struct dependents dependents = {};

	for (size_t i = 0; i < ruleset->rules.count; i++) {
		CLEANUP(term_list_clear) struct term_list terms = {};

		rule_list_terms(&ruleset->rules.items[i], &terms);
		FOREACH(term, terms)
			*VECTOR_PUSH(dependents.index) =
				(struct dependent){ (*term)->set, text_or((*term)->name, ""), i };
	}
	VECTOR_SORT(dependents.index, compare_dependents);
	order_rules(&dependents, ruleset);
	return dependents;
}

static size_t seek(const struct dependents *dependents, const char *set, const char *name)
{
	const struct dependent key = { set, text_or(name, "") };

	return VECTOR_SEEK(dependents->index, &key, compare_dependents);
}

static bool is_about(const struct dependents *dependents, size_t index, const char *set,
		     const char *name)
{
	if (index == dependents->index.count)
		return false;

	const struct dependent *dependent = &dependents->index.items[index];

	return text_equal(dependent->set, set) && (!name || text_equal(dependent->name, name));
}

static void mark(const struct dependents *dependents, const char *set, const char *name,
		 bool *flags)
{
	for (size_t i = seek(dependents, set, name); is_about(dependents, i, set, name); i++)
		flags[dependents->index.items[i].rule] = true;
}

void dependents_mark(const struct dependents *dependents, const struct fact_changes *changes,
		     bool *flags)
{
	FOREACH(change, *changes) {
		mark(dependents, change->set, change->whole ? NULL : "", flags);
		FOREACH(name, change->names)
			mark(dependents, change->set, name->key, flags);
	}
}

bool dependents_exist(const struct dependents *dependents, const char *set, const char *name)
{
	return is_about(dependents, seek(dependents, set, name), set, name);
}

void dependents_clear(struct dependents *dependents)
{
	free(dependents->index.items);
	free(dependents->order.items);
	*dependents = (struct dependents){};
}
