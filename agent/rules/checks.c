#include "rules/checks.h"

#include "rules/values.h"

static const struct {
	const char *key;
	enum check_kind kind;
	void (*read)(struct problems *problems, const struct tree_node *node, struct check *check);
} readers[] = {
	{ "modules", CHECK_MODULE, read_module_check },
	{ "devices", CHECK_DEVICE, read_device_check },
	{ "paths", CHECK_PATH, read_path_check },
	{ "kernel", CHECK_KERNEL, read_kernel_check },
};

/* Returns how many were written, valid or not. */
static size_t read_checks(struct problems *problems, const struct tree_node *group,
			  struct rule *rule, struct checks *list)
{
	size_t written = 0;

	for (size_t i = 0; i < ARRAY_SIZE(readers); i++) {
		struct tree_entries items = tree_items(tree_get(group, readers[i].key));

		written += items.count;
		FOREACH(item, items) {
			struct check *check =
				add_check(problems, item->value, rule, list, readers[i].kind);

			if (!check)
				break;
			readers[i].read(problems, item->value, check);
		}
	}
	return written;
}

static bool only_forbids_modules(const struct tree_node *branch, const struct checks *checks)
{
	struct tree_entries modules = tree_items(tree_get(branch, "modules"));

	FOREACH(module, modules)
		if (tree_get(module->value, "loadable"))
			return false;
	FOREACH(check, *checks)
		if (check->kind != CHECK_MODULE || check->lends_version)
			return false;
	return true;
}

static void read_branch(struct problems *problems, const struct tree_node *node, struct rule *rule,
			struct clause *clause)
{
	if (!read_keys(problems, node, "a branch of anyOf", KEYS(CHECK_KEYS)))
		return;

	struct checks *checks = VECTOR_PUSH(clause->branches);

	if (!read_checks(problems, node, rule, checks))
		problem_error(problems, node,
			      "this branch has no check; give it modules, devices or paths");
	else if (only_forbids_modules(node, checks))
		problem_warning(problems, node,
				"this branch has only \"loaded: false\", so it holds on a machine "
				"with no driver at all; move it out of anyOf, or add what must be "
				"there");
}

bool read_clause(struct problems *problems, const struct tree_node *group, struct rule *rule,
		 struct clause *clause)
{
	const struct tree_node *any = tree_get(group, "anyOf");
	size_t written = read_checks(problems, group, rule, &clause->all);
	struct tree_entries branches = read_list(problems, any, "anyOf", MAX_CHECKS);

	if (any && !tree_items(any).count)
		problem_error(problems, any, "anyOf has no branch");
	/* Without dashes, "modules" and "paths" would be one branch that needs both. */
	if (any && any->kind == TREE_MAP && any->entries.count > 1)
		problem_error(problems, any, "anyOf is a list: start each branch with \"- \"");
	FOREACH(branch, branches)
		read_branch(problems, branch->value, rule, clause);
	return written || any;
}

static void add_need(struct problems *problems, const struct tree_node *at, struct rule *rule,
		     const char *name)
{
	struct check *check = add_check(problems, at, rule, &rule->checks.all, CHECK_NEEDS);

	if (!check)
		return;
	strv_add(&rule->needs, name);
	check->subject = xstrdup(name);
	check_expect(check, "ready");
	expressions_add(&terms_add(&check->terms, SET_RULES, name)->tests, PLACE_PROPERTY, VALUE,
			OP_EXISTS);
}

void read_needs(struct problems *problems, const struct tree_node *node, struct rule *rule)
{
	struct tree_entries items = read_list(problems, node, "needs", MAX_CHECKS);

	FOREACH(item, items) {
		CLEANUP(strv_clear) struct strv names = {};

		strv_split(&names, read_text(problems, item->value, "a needed rule's name"), ",");
		FOREACH(name, names)
			if (!strv_contains(&rule->needs, *name))
				add_need(problems, item->value, rule, *name);
	}
}
