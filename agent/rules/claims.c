#include "rules/claims.h"

#include "base/label.h"

static struct claim *add_claim(struct claims *claims, size_t rule, char *key, const char *value)
{
	struct claim *claim = VECTOR_PUSH(*claims);

	*claim = (struct claim){ .key = key, .rule = rule, .value = value };
	return claim;
}

void claims_add_rule(struct claims *claims, const struct rule *rule, size_t index)
{
	if (rule->dry_run)
		return;
	FOREACH(yield, rule->yields) {
		const char *value = yield->kind == YIELD_TEXT ? yield->text : NULL;

		add_claim(claims, index, xstrdup(yield->key), value)->kind = yield->output;
	}
	if (rule->format == FORMAT_NATIVE) {
		char *key = label_key_for(rule->name, SUFFIX_MANAGED);

		add_claim(claims, index, key, "false")->marks_skip = true;
	}
}

static int compare_claims(const void *a, const void *b)
{
	const struct claim *x = a, *y = b;
	int order = strcmp(x->key, y->key);

	if (!order)
		order = (int)x->kind - (int)y->kind;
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
