#include "rules/claims.h"

#include "base/label.h"

static bool has_check(const struct rule *rule, enum check_kind kind)
{
	FOREACH(check, rule->checks)
		if (check->kind == kind)
			return true;
	return false;
}

static struct claim *add_claim(struct claims *claims, size_t rule, char *key, const char *value)
{
	struct claim *claim = VECTOR_PUSH(*claims);

	*claim = (struct claim){ .key = key, .rule = rule, .value = value };
	return claim;
}

void claims_add_rule(struct claims *claims, const struct rule *rule, size_t index)
{
	if (rule->unsupported)
		return;
	FOREACH(label, rule->labels)
		add_claim(claims, index, xstrdup(label->key),
			  label->value[0] == '@' ? NULL : label->value);
	if (rule->object)
		return;

	add_claim(claims, index, label_key_for(rule->name, ""), LABEL_READY);
	add_claim(claims, index, label_key_for(rule->name, SUFFIX_MANAGED), "false")->marks_skip =
		true;
	if (has_check(rule, CHECK_MODULE))
		add_claim(claims, index, label_key_for(rule->name, SUFFIX_VERSION), NULL);
	if (has_check(rule, CHECK_DEVICE))
		add_claim(claims, index, label_key_for(rule->name, SUFFIX_COUNT), NULL);
}

static int compare_claims(const void *a, const void *b)
{
	const struct claim *x = a, *y = b;
	int order = strcmp(x->key, y->key);

	return order ? order : (x->rule > y->rule) - (x->rule < y->rule);
}

void claims_sort(struct claims *claims)
{
	VECTOR_SORT(*claims, compare_claims);
}

void claims_clear(struct claims *claims)
{
	FOREACH(claim, *claims)
		free(claim->key);
	free(TAKE(claims->items));
	claims->count = 0;
}
