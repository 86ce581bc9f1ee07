#include "rules/digest.h"

#include <inttypes.h>

/* FNV-1a. It only has to tell edits apart, and to stay the same from release to release. */
PRINTF(1, 2)
static uint64_t digest_of(const char *format, ...)
{
	uint64_t digest = 0xcbf29ce484222325;
	va_list args;

	va_start(args, format);
	AUTO_FREE char *text = xvasprintf(format, args);
	va_end(args);

	for (const char *c = text; *c; c++)
		digest = (digest ^ (unsigned char)*c) * 0x100000001b3;
	return digest;
}

/* Parts whose order means nothing are added up. */

static uint64_t expressions_digest(const struct expressions *expressions)
{
	uint64_t sum = 0;

	FOREACH(expression, *expressions) {
		AUTO_FREE char *values = strv_join(&expression->values, "\n");

		sum += digest_of("%s\n%d %d\n%s", expression->key, expression->operation,
				 expression->as_version, values);
	}
	return sum;
}

static uint64_t check_digest(const struct check *check)
{
	uint64_t sum = digest_of("%s", text_or(check->subject, ""));

	FOREACH(term, check->terms)
		sum += digest_of("%s\n%s\n%zu %zu %d %" PRIx64 " %" PRIx64, term->set,
				 text_or(term->name, ""), term->min, term->max, term->all,
				 expressions_digest(&term->selectors),
				 expressions_digest(&term->tests));
	return sum;
}

uint64_t clause_digest(const struct clause *clause)
{
	uint64_t digest = 0;

	for (size_t i = 0; i < clause_size(clause); i++) {
		unsigned branch;
		const struct check *check = clause_check(clause, i, &branch);

		digest = digest_of("%" PRIx64 " %u %" PRIx64, digest, branch, check_digest(check));
	}
	return digest;
}

uint64_t rule_digest(const struct rule *rule)
{
	uint64_t outputs = 0;

	FOREACH(yield, rule->yields)
		outputs += digest_of("%d %d %s\n%s", yield->output, yield->kind, yield->key,
				     text_or(yield->text, ""));
	if (rule_has_template(rule))
		outputs += digest_of("%s\n\n%s", text_or(rule->labels_template.source, ""),
				     text_or(rule->vars_template.source, ""));
	FOREACH(var, rule->vars)
		outputs += digest_of("%s\n%s", var->key, var->value);
	return digest_of("%s\n%d %d %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64, rule->name,
			 rule->required, rule->dry_run, expressions_digest(&rule->selector),
			 clause_digest(&rule->when), clause_digest(&rule->checks), outputs);
}
