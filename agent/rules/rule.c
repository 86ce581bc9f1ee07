#include "rules/rule.h"

#include <stdarg.h>

bool rule_has_template(const struct rule *rule)
{
	return rule->labels_template.source || rule->vars_template.source;
}

const char *rule_obstacle(const struct rule *rule)
{
	return text_or(rule->mistake, rule->unsupported);
}

void rule_mark_unsupported(struct rule *rule, const char *format, ...)
{
	va_list args;

	if (rule->unsupported)
		return;
	va_start(args, format);
	rule->unsupported = xvasprintf(format, args);
	va_end(args);
}

size_t clause_size(const struct clause *clause)
{
	size_t size = clause->all.count;

	FOREACH(branch, clause->branches)
		size += branch->count;
	return size;
}

const struct check *clause_check(const struct clause *clause, size_t index, unsigned *branch)
{
	const struct checks *list = &clause->all;

	for (*branch = 0; index >= list->count; ++*branch) {
		index -= list->count;
		list = &clause->branches.items[*branch];
	}
	return &list->items[index];
}

static void yield_clear(struct yield *yield)
{
	free(yield->key);
	free(yield->text);
}

const struct yield *rule_find_yield(const struct rule *rule, enum output_kind output,
				    const char *key)
{
	FOREACH(yield, rule->yields)
		if (yield->output == output && text_equal(yield->key, key))
			return yield;
	return NULL;
}

struct yield *rule_add_yield(struct rule *rule, enum output_kind output, const char *key,
			     enum yield_kind kind, const char *text)
{
	struct yield *yield = (struct yield *)rule_find_yield(rule, output, key);

	if (yield)
		yield_clear(yield);
	else
		yield = VECTOR_PUSH(rule->yields);
	*yield = (struct yield){ xstrdup(key), output, kind, xstrdup(text) };
	return yield;
}

static void list_terms(const struct terms *from, struct term_list *terms)
{
	FOREACH(term, *from)
		*VECTOR_PUSH(*terms) = term;
}

static void list_clause(const struct clause *clause, struct term_list *terms)
{
	FOREACH(check, clause->all)
		list_terms(&check->terms, terms);
	FOREACH(branch, clause->branches)
		FOREACH(check, *branch)
			list_terms(&check->terms, terms);
}

void rule_list_terms(const struct rule *rule, struct term_list *terms)
{
	if (rule_obstacle(rule))
		return;
	list_clause(&rule->when, terms);
	list_clause(&rule->checks, terms);
	list_terms(&rule->references, terms);
}

static void checks_clear(struct checks *checks)
{
	FOREACH(check, *checks) {
		free(check->subject);
		buffer_clear(&check->expected);
		terms_clear(&check->terms);
	}
	free(checks->items);
}

static void clause_clear(struct clause *clause)
{
	checks_clear(&clause->all);
	FOREACH(branch, clause->branches)
		checks_clear(branch);
	free(clause->branches.items);
}

void rule_clear(struct rule *rule)
{
	clause_clear(&rule->when);
	clause_clear(&rule->checks);
	FOREACH(yield, rule->yields)
		yield_clear(yield);
	free(rule->yields.items);
	free(rule->name);
	free(rule->file);
	free(rule->origin);
	free(rule->when_hash);
	free(rule->object);
	free(rule->unsupported);
	strv_clear(&rule->needs);
	expressions_clear(&rule->selector);
	strmap_clear(&rule->labels);
	strmap_clear(&rule->vars);
	template_clear(&rule->labels_template);
	template_clear(&rule->vars_template);
	terms_clear(&rule->references);
	free(rule->mistake);
	*rule = (struct rule){};
}
