#include "rules/digest.h"

/*
 * FNV-1a. It only has to tell edits apart, and to stay the same from release to release. Parts
 * whose order means nothing are added up.
 */
#define START 0xcbf29ce484222325
#define PRIME 0x100000001b3

static void add_number(uint64_t *digest, uint64_t number)
{
	for (int shift = 0; shift < 64; shift += 8)
		*digest = (*digest ^ (number >> shift & 0xff)) * PRIME;
}

/* With its end, so that no two lists of texts run together in the same way. */
static void add_text(uint64_t *digest, const char *text)
{
	for (const char *c = text_or(text, ""); *c; c++)
		*digest = (*digest ^ (unsigned char)*c) * PRIME;
	*digest *= PRIME;
}

static uint64_t pair_digest(const char *key, const char *value)
{
	uint64_t digest = START;

	add_text(&digest, key);
	add_text(&digest, value);
	return digest;
}

static uint64_t expressions_digest(const struct expressions *expressions)
{
	uint64_t sum = 0;

	FOREACH(expression, *expressions) {
		uint64_t digest = pair_digest(expression->key, NULL);

		add_number(&digest, expression->operation);
		add_number(&digest, expression->as_version);
		FOREACH(value, expression->values)
			add_text(&digest, *value);
		sum += digest;
	}
	return sum;
}

static uint64_t check_digest(const struct check *check)
{
	uint64_t sum = pair_digest(check->subject, NULL);

	FOREACH(term, check->terms) {
		uint64_t digest = pair_digest(term->set, term->name);

		add_number(&digest, term->min);
		add_number(&digest, term->max);
		add_number(&digest, term->all);
		add_number(&digest, expressions_digest(&term->selectors));
		add_number(&digest, expressions_digest(&term->tests));
		sum += digest;
	}
	return sum;
}

uint64_t clause_digest(const struct clause *clause)
{
	uint64_t digest = START;

	for (size_t i = 0; i < clause_size(clause); i++) {
		unsigned branch;

		add_number(&digest, check_digest(clause_check(clause, i, &branch)));
		add_number(&digest, branch);
	}
	return digest;
}

static uint64_t outputs_digest(const struct rule *rule)
{
	uint64_t sum = pair_digest(rule->labels_template.source, rule->vars_template.source);

	FOREACH(yield, rule->yields) {
		uint64_t digest = pair_digest(yield->key, yield->text);

		add_number(&digest, yield->output);
		add_number(&digest, yield->kind);
		sum += digest;
	}
	FOREACH(var, rule->vars)
		sum += pair_digest(var->key, var->value);
	return sum;
}

uint64_t rule_digest(const struct rule *rule)
{
	uint64_t digest = pair_digest(rule->name, NULL);

	add_number(&digest, rule->required);
	add_number(&digest, rule->dry_run);
	add_number(&digest, expressions_digest(&rule->selector));
	add_number(&digest, clause_digest(&rule->when));
	add_number(&digest, clause_digest(&rule->checks));
	add_number(&digest, outputs_digest(rule));
	return digest;
}
