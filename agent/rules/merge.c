#include "rules/merge.h"

#include "rules/nfd_chain.h"
#include "rules/parse.h"
#include "rules/salvage.h"

static void move_rule(struct ruleset *to, struct rule *rule)
{
	*VECTOR_PUSH(to->rules) = *rule;
	*rule = (struct rule){};
}

static void nominate(struct merger *merger, struct rule *rule, struct contributor *file,
		     enum seniority seniority)
{
	*VECTOR_PUSH(merger->candidates.standing) = (struct candidate){ file, seniority };
	move_rule(&merger->candidates.pool, rule);
}

static bool is_incumbent(const struct merger *merger, const char *name, const char *path)
{
	return text_equal(strmap_get(merger->incumbents, name), path);
}

void merger_add_builtin(struct merger *merger)
{
	CLEANUP(ruleset_clear) struct ruleset builtin = {};
	CLEANUP(problems_clear) struct problems problems = { .file = BUILTIN_FILE };

	rule_file_parse_builtin(&builtin, &problems);
	FOREACH(error, problems.errors)
		strv_add(merger->candidates.errors, *error);
	FOREACH(rule, builtin.rules)
		nominate(merger, rule, NULL, SENIORITY_UNCHANGED);
}

struct contributor *merger_add(struct merger *merger, struct contributor file,
			       struct ruleset *rules)
{
	struct contributor *added = xcalloc(sizeof(*added));

	*added = file;
	*VECTOR_PUSH(merger->files) = added;
	strmap_merge(&added->skipped, &rules->skipped);
	strmap_merge(&added->required, &rules->required);
	merger->rule_count += rules->rules.count;

	FOREACH(rule, rules->rules) {
		enum seniority seniority = SENIORITY_NEW;

		if (file.is_unchanged)
			seniority = SENIORITY_UNCHANGED;
		else if (is_incumbent(merger, rule->name, file.path))
			seniority = SENIORITY_INCUMBENT;
		nominate(merger, rule, added, seniority);
	}
	return added;
}

/* What makes two rules versions of one. An imported rule's name need not be unique. */
static char *identity_of(const struct rule *rule)
{
	if (rule->format == FORMAT_NFD)
		return xasprintf("%s\n%s\n%s", rule->file, rule->object, rule->name);
	return xstrdup(rule->name);
}

static void list_users_rules(const struct merger *merger, struct strv *identities)
{
	const struct candidates *candidates = &merger->candidates;

	for (size_t i = 0; i < candidates->standing.count; i++)
		if (candidates->standing.items[i].file &&
		    !candidates->standing.items[i].is_rejected)
			strv_take(identities, identity_of(&candidates->pool.rules.items[i]));
	VECTOR_SORT(*identities, compare_items_by_name);
}

static bool is_among(const struct strv *identities, const struct rule *rule)
{
	AUTO_FREE char *identity = identity_of(rule);

	return VECTOR_FIND(*identities, identity);
}

void merger_add_fallback(struct merger *merger, struct contributor *file, struct ruleset *rules)
{
	CLEANUP(strv_clear) struct strv present = {};

	list_users_rules(merger, &present);
	file->has_fallback = true;
	strmap_merge(&file->skipped, &rules->skipped);
	strmap_merge(&file->required_before, &rules->required);
	FOREACH(rule, rules->rules)
		if (!is_among(&present, rule))
			nominate(merger, rule, file, SENIORITY_FALLBACK);
}

void merger_check_clashes(struct merger *merger)
{
	candidates_check_names(&merger->candidates);
	candidates_check_selectors(&merger->candidates);
}

static bool may_exist(const struct merger *merger, const char *name)
{
	return ruleset_find(&merger->candidates.pool, name) ||
	       candidates_find_broken(&merger->candidates, name);
}

void merger_check_references(struct merger *merger)
{
	candidates_check_needs(&merger->candidates);
	FOREACH(file, merger->files)
		FOREACH(required, (*file)->required)
			if (!may_exist(merger, required->key))
				candidates_blame(
					&merger->candidates, *file,
					xasprintf("%s: requiredRules names \"%s\", but there "
						  "is no such rule",
						  text_or(required->value, (*file)->path),
						  required->key));
}

/* The entry for a file of which only some rules are missing. */
static struct broken_file *partly_broken(struct merger *merger, const struct contributor *file)
{
	struct broken_file *broken = VECTOR_FIND_OR_ADD(merger->candidates.pool.broken, file->path);

	broken->damage = DAMAGE_SOME_RULES;
	broken->is_secondary = file->is_secondary;
	text_assign(&broken->error, xstrdup(file->error));
	return broken;
}

static bool is_replaced_by_broken(const struct merger *merger, const char *name)
{
	FOREACH(broken, merger->candidates.pool.broken)
		if (VECTOR_FIND(broken->names, name))
			return true;
	return false;
}

/* A rule that was rejected leaves its keys unknown, unless another has its name. */
static void account_for_rejected(struct merger *merger, const struct strv *present)
{
	struct candidates *candidates = &merger->candidates;

	for (size_t i = 0; i < candidates->standing.count; i++) {
		const struct candidate *candidate = &candidates->standing.items[i];
		const struct rule *rule = &candidates->pool.rules.items[i];

		if (candidate->is_rejected && !is_among(present, rule))
			salvage_rule(partly_broken(merger, candidate->file), rule);
	}
	FOREACH(broken, candidates->pool.broken)
		salvage_finish(broken);
}

static bool builtin_stays(const struct merger *merger, const struct strv *present,
			  const struct rule *rule)
{
	if (is_among(present, rule))
		return false;
	/* Running it in place of its broken replacement could change a label. */
	return is_incumbent(merger, rule->name, BUILTIN_FILE) ||
	       !is_replaced_by_broken(merger, rule->name);
}

static void elect(struct merger *merger, struct ruleset *ruleset)
{
	struct candidates *candidates = &merger->candidates;
	CLEANUP(strv_clear) struct strv present = {};

	list_users_rules(merger, &present);
	account_for_rejected(merger, &present);
	for (size_t i = 0; i < candidates->standing.count; i++) {
		const struct candidate *candidate = &candidates->standing.items[i];
		struct rule *rule = &candidates->pool.rules.items[i];

		if (candidate->file ? !candidate->is_rejected
				    : builtin_stays(merger, &present, rule))
			move_rule(ruleset, rule);
	}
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

static void require(struct merger *merger, struct ruleset *ruleset, struct contributor *file,
		    const struct strpair *entry, bool must_exist)
{
	const struct rule *rule = ruleset_find(ruleset, entry->key);

	strmap_set(&ruleset->required, entry->key, entry->value);
	if (rule) {
		struct good_file *good = VECTOR_FIND(ruleset->files, file->path);
		size_t index = (size_t)(rule - ruleset->rules.items);

		ruleset->rules.items[index].required = true;
		*VECTOR_PUSH(good->required) = index;
		return;
	}

	struct broken_file *broken = NULL;

	FOREACH(each, merger->candidates.pool.broken)
		if (VECTOR_FIND(each->names, entry->key))
			broken = each;
	if (!broken)
		broken = candidates_find_broken(&merger->candidates, entry->key);
	if (!broken && must_exist && file->error)
		broken = partly_broken(merger, file);
	if (broken)
		broken->has_requirement = true;
}

static void apply_file(struct merger *merger, struct ruleset *ruleset, struct contributor *file)
{
	struct good_file *good = VECTOR_FIND_OR_ADD(ruleset->files, file->path);

	strmap_merge(&ruleset->skipped, &file->skipped);
	FOREACH(skip, file->skipped)
		strv_add(&good->skipped, skip->key);
	/* Where a last good version says what is required, a misspelt name adds nothing to it. */
	FOREACH(entry, file->required)
		require(merger, ruleset, file, entry, !file->has_fallback);
	FOREACH(entry, file->required_before)
		require(merger, ruleset, file, entry, true);
}

static void list_required(struct ruleset *ruleset)
{
	for (size_t i = 0; i < ruleset->rules.count; i++) {
		struct rule *rule = &ruleset->rules.items[i];

		rule->required &= !rule->dry_run;

		struct good_file *file =
			rule->required ? VECTOR_FIND(ruleset->files, rule->file) : NULL;

		if (file)
			*VECTOR_PUSH(file->required) = i;
	}
}

/* Imported rules that share a key mean to: the last of them wins. */
static void warn_of_shared_keys(const struct ruleset *ruleset, struct strv *warnings)
{
	const struct claim *winner = NULL;

	FOREACH(claim, ruleset->claims) {
		if (!winner || !text_equal(winner->key, claim->key) || winner->kind != claim->kind)
			winner = claim;

		const struct rule *first = &ruleset->rules.items[winner->rule];
		const struct rule *rule = &ruleset->rules.items[claim->rule];

		if (text_equal(winner->value, claim->value) || first->format == FORMAT_NFD ||
		    rule->unsupported || warnings->count > MAX_RULES)
			continue;
		strv_take(warnings, xasprintf("%s: rules %s and %s give %s different values; %s "
					      "wins while both are ready",
					      rule->origin, first->name, rule->name, claim->key,
					      first->name));
	}
}

static void warn_about(const struct ruleset *ruleset, struct strv *warnings)
{
	FOREACH(rule, ruleset->rules)
		if (rule_obstacle(rule))
			strv_take(warnings,
				  xasprintf("%s: rule \"%s\" is skipped: %s", rule->origin,
					    rule->name, rule_obstacle(rule)));
	warn_of_shared_keys(ruleset, warnings);
	FOREACH(skip, ruleset->skipped)
		if (!text_equal(skip->key, "*") && !ruleset->broken.count &&
		    !ruleset_find(ruleset, skip->key))
			strv_take(warnings,
				  xasprintf("skippedRules names \"%s\", but there is no such rule",
					    skip->key));
}

void merger_finish(struct merger *merger, struct ruleset *ruleset, struct strv *warnings)
{
	struct ruleset *pool = &merger->candidates.pool;

	ruleset->incomplete = pool->broken.count;
	elect(merger, ruleset);
	VECTOR_SORT(ruleset->rules, compare_rules);
	name_imported_rules(ruleset);
	nfd_chain_rules(ruleset);

	strmap_merge(&ruleset->skipped, &pool->skipped);
	FOREACH(file, merger->files)
		apply_file(merger, ruleset, *file);
	list_required(ruleset);
	ruleset->broken.items = TAKE(pool->broken.items);
	ruleset->broken.count = pool->broken.count;
	pool->broken.count = 0;

	ruleset_index(ruleset);
	warn_about(ruleset, warnings);
}

void merger_clear(struct merger *merger)
{
	FOREACH(file, merger->files) {
		free((*file)->error);
		strmap_clear(&(*file)->skipped);
		strmap_clear(&(*file)->required);
		strmap_clear(&(*file)->required_before);
		free(*file);
	}
	free(merger->files.items);
	free(merger->candidates.standing.items);
	ruleset_clear(&merger->candidates.pool);
}
