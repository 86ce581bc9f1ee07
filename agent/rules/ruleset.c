#include "rules/ruleset.h"

void ruleset_index(struct ruleset *ruleset)
{
	claims_clear(&ruleset->claims);
	for (size_t i = 0; i < ruleset->rules.count; i++)
		claims_add_rule(&ruleset->claims, &ruleset->rules.items[i], i);
	claims_sort(&ruleset->claims);
}

const struct rule *ruleset_find(const struct ruleset *ruleset, const char *name)
{
	FOREACH(rule, ruleset->rules)
		if (text_equal(rule->name, name))
			return rule;
	return NULL;
}

void ruleset_dropped_keys(const struct ruleset *ruleset, const struct ruleset *old,
			  struct strv *keys)
{
	const char *last = NULL;

	FOREACH(claim, old->claims) {
		if (claim->marks_skip || text_equal(claim->key, last) ||
		    VECTOR_FIND(ruleset->claims, claim->key))
			continue;
		strv_add(keys, claim->key);
		last = claim->key;
	}
}

void ruleset_clear(struct ruleset *ruleset)
{
	claims_clear(&ruleset->claims);
	FOREACH(rule, ruleset->rules)
		rule_clear(rule);
	free(ruleset->rules.items);
	FOREACH(file, ruleset->broken) {
		free(file->path);
		free(file->error);
		strv_clear(&file->names);
		strv_clear(&file->words);
	}
	free(ruleset->broken.items);
	FOREACH(file, ruleset->files) {
		free(file->path);
		strv_clear(&file->skipped);
		free(file->required.items);
	}
	free(ruleset->files.items);
	strmap_clear(&ruleset->skipped);
	strmap_clear(&ruleset->required);
	*ruleset = (struct ruleset){};
}
