#include "rules/merge.h"

#include "rules/nfd.h"
#include "rules/parse.h"

void merger_add_builtin(struct merger *merger, struct problems *problems)
{
	rule_file_parse_builtin(&merger->builtin, problems);
	ruleset_index(&merger->builtin);
}

static void clash(struct problems *problems, const struct rule *rule, const char *what,
		  const char *name, const char *where)
{
	if (problems->errors.count < MAX_PROBLEMS)
		strv_take(&problems->errors,
			  xasprintf("%s: %s \"%s\" %s", rule->origin, what, name, where));
}

static const struct rule *publisher_in(const struct ruleset *ruleset, const char *key)
{
	const struct claim *claim = VECTOR_FIND(ruleset->claims, key);

	return claim ? &ruleset->rules.items[claim->rule] : NULL;
}

static const struct rule *find_publisher(const struct merger *merger, const struct ruleset *file,
					 const char *key)
{
	const struct rule *rule = publisher_in(file, key);

	FOREACH(other, merger->files)
		if (!rule)
			rule = publisher_in(other, key);
	return rule ? rule : publisher_in(&merger->builtin, key);
}

/* A selector on a key that the agent itself sets would let a label switch its own rule off. */
static void check_selectors(const struct merger *merger, const struct ruleset *file,
			    struct strmap *selectors, struct problems *problems)
{
	FOREACH(rule, file->rules) {
		FOREACH(expression, rule->selector) {
			if (strmap_has(selectors, expression->key))
				continue;
			strmap_set(selectors, expression->key, rule->origin);

			const struct rule *publisher =
				find_publisher(merger, file, expression->key);
			AUTO_FREE char *where =
				publisher ? xasprintf("is owned by the agent, for rule %s; repeat "
						      "that rule's checks instead",
						      publisher->name)
					  : NULL;

			if (where)
				clash(problems, rule, "the nodeSelector key", expression->key,
				      where);
		}
	}
	FOREACH(selected, merger->selectors) {
		const struct rule *publisher = publisher_in(file, selected->key);
		AUTO_FREE char *where =
			publisher ? xasprintf("cannot be owned by the agent: the nodeSelector of "
					      "the rule at %s reads it",
					      selected->value)
				  : NULL;

		if (where)
			clash(problems, publisher, "the label", selected->key, where);
	}
}

static void check_names(const struct merger *merger, const struct ruleset *file,
			struct strmap *names, struct problems *problems)
{
	FOREACH(rule, file->rules) {
		if (rule->object || !*rule->name)
			continue;

		const char *first = text_or(strmap_get(names, rule->name),
					    strmap_get(&merger->names, rule->name));
		AUTO_FREE char *where = first ? xasprintf("is already defined at %s", first) : NULL;

		if (where)
			clash(problems, rule, "rule", rule->name, where);
		else
			strmap_set(names, rule->name, rule->origin);
	}
}

bool merger_add(struct merger *merger, struct ruleset *file, struct problems *problems)
{
	CLEANUP(strmap_clear) struct strmap names = {};
	CLEANUP(strmap_clear) struct strmap selectors = {};

	if (merger->rules + file->rules.count > MAX_RULES) {
		problem_error(problems, NULL,
			      "with this file there are more than %d rules, which is the limit",
			      MAX_RULES);
		return false;
	}
	ruleset_index(file);
	check_names(merger, file, &names, problems);
	check_selectors(merger, file, &selectors, problems);
	if (problems->errors.count)
		return false;

	strmap_merge(&merger->names, &names);
	strmap_merge(&merger->selectors, &selectors);
	merger->rules += file->rules.count;
	*VECTOR_PUSH(merger->files) = *file;
	*file = (struct ruleset){};
	return true;
}

/* Native rules by name, then imported ones in NFD's order: by object, as written. */
static int compare_rules(const void *a, const void *b)
{
	const struct rule *x = a, *y = b;

	if (!x->object || !y->object)
		return x->object || y->object ? (x->object ? 1 : -1) : strcmp(x->name, y->name);

	int order = strcmp(x->object, y->object);

	return order ? order : strverscmp(x->origin, y->origin);
}

/* Imported names need not be unique, but `probe`, skips and metrics need them to be. */
static void name_imported_rules(struct ruleset *ruleset)
{
	CLEANUP(strmap_clear) struct strmap taken = {};

	FOREACH(rule, ruleset->rules) {
		if (strmap_has(&taken, rule->name))
			text_assign(&rule->name, xasprintf("%s/%s", rule->object, rule->name));
		while (strmap_has(&taken, rule->name))
			text_assign(&rule->name, xasprintf("%s#%zu", rule->name, taken.count));
		strmap_set(&taken, rule->name, NULL);
	}
}

static void warn_about(const struct ruleset *ruleset, struct strv *warnings)
{
	const struct claim *winner = NULL;

	FOREACH(rule, ruleset->rules)
		if (rule->unsupported)
			strv_take(warnings, xasprintf("%s: rule \"%s\" is skipped: %s",
						      rule->origin, rule->name, rule->unsupported));

	FOREACH(claim, ruleset->claims) {
		if (!winner || !text_equal(winner->key, claim->key))
			winner = claim;
		if (text_equal(winner->value, claim->value) || warnings->count > MAX_RULES)
			continue;

		const struct rule *first = &ruleset->rules.items[winner->rule],
				  *rule = &ruleset->rules.items[claim->rule];

		strv_take(warnings, xasprintf("%s: rules %s and %s give %s different values; %s "
					      "wins while both are ready",
					      rule->origin, first->name, rule->name, claim->key,
					      first->name));
	}

	FOREACH(skip, ruleset->skipped)
		if (!text_equal(skip->key, "*") && !ruleset->incomplete &&
		    !ruleset_find(ruleset, skip->key))
			strv_take(warnings,
				  xasprintf("skippedRules names \"%s\", but there is no such rule",
					    skip->key));
}

static void move_rule(struct ruleset *to, struct rule *rule)
{
	*VECTOR_PUSH(to->rules) = *rule;
	*rule = (struct rule){};
}

void merger_finish(struct merger *merger, const struct strmap *withheld, struct ruleset *ruleset,
		   struct strv *warnings)
{
	FOREACH(rule, merger->builtin.rules)
		if (!strmap_has(&merger->names, rule->name) && !strmap_has(withheld, rule->name))
			move_rule(ruleset, rule);
	FOREACH(file, merger->files) {
		FOREACH(rule, file->rules)
			move_rule(ruleset, rule);
		strmap_merge(&ruleset->skipped, &file->skipped);
		ruleset_clear(file);
	}
	ruleset_clear(&merger->builtin);
	free(merger->files.items);
	strmap_clear(&merger->names);
	strmap_clear(&merger->selectors);
	*merger = (struct merger){};

	VECTOR_SORT(ruleset->rules, compare_rules);
	name_imported_rules(ruleset);
	nfd_propagate_unsupported(ruleset);
	ruleset_index(ruleset);
	warn_about(ruleset, warnings);
}
