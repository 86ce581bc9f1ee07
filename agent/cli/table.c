/* The results of `probe`, for people. */
#include <unistd.h>

#include "base/label.h"
#include "cli/command.h"
#include "cli/results.h"
#include "decide/explain.h"

#define MAX_COLUMNS 4
#define MAX_WIDTH 60 /* a longer cell pushes only its own row out of line */

struct table {
	size_t columns;
	const char *indent;
	struct strv cells; /* row by row; the second column is a state */
};

static const char *colour_of(const char *state)
{
	static const char *const colours[STATE_COUNT] = {
		[STATE_READY] = "\033[32m",
		[STATE_NOT_READY] = "\033[31m",
		[STATE_UNKNOWN] = "\033[33m",
		[STATE_SKIPPED] = "\033[2m",
	};

	if (!isatty(STDOUT_FILENO) || *text_or(getenv("NO_COLOR"), "") ||
	    text_equal(getenv("TERM"), "dumb"))
		return NULL;
	for (size_t i = 0; i < STATE_COUNT; i++)
		if (text_equal(state, rule_state_names[i]))
			return colours[i];
	return NULL;
}

static void print_state(const char *state)
{
	const char *colour = colour_of(state);

	printf("%s%s%s", text_or(colour, ""), state, colour ? "\033[0m" : "");
}

static void add_row(struct table *table, const char *const cells[MAX_COLUMNS])
{
	for (size_t i = 0; i < table->columns; i++)
		strv_take(&table->cells, text_escape(text_or(cells[i], ""), true));
}

static void print_row(const struct table *table, char *const *cells, const size_t *widths)
{
	size_t padding = 0;

	fputs(table->indent, stdout);
	for (size_t i = 0; i < table->columns; i++) {
		if (*cells[i])
			printf("%*s", (int)padding, "");
		if (i == 1)
			print_state(cells[i]);
		else
			fputs(cells[i], stdout);
		padding = (*cells[i] ? 0 : padding) + widths[i] - MIN(strlen(cells[i]), widths[i]) +
			  2;
	}
	putchar('\n');
}

static void print_and_clear(struct table *table)
{
	size_t widths[MAX_COLUMNS] = {};

	for (size_t i = 0; i < table->cells.count; i++)
		widths[i % table->columns] = MAX(widths[i % table->columns],
						 MIN(strlen(table->cells.items[i]), MAX_WIDTH));
	for (size_t i = 0; i < table->cells.count; i += table->columns)
		print_row(table, &table->cells.items[i], widths);
	strv_clear(&table->cells);
}

/* All but the label that the rule's state already tells. */
static void list_outputs(struct buffer *out, const struct rule *rule, const struct outputs *outputs)
{
	AUTO_FREE char *own = label_key_for(rule->name, "");
	AUTO_FREE char *own_prefix = label_key_for(rule->name, ".");

	FOREACH(output, *outputs) {
		size_t skipped = text_starts_with(output->key, own_prefix) ? strlen(own_prefix) : 0;

		if (text_equal(output->key, own))
			continue;
		buffer_separate(out, ", ");
		if (output->kind != OUTPUT_LABEL)
			buffer_printf(out, "%s ", output_types[output->kind]->name);
		buffer_printf(out, "%s=%s", output->key + skipped, output->value);
	}
}

static void add_remark(struct buffer *out, const char *remark)
{
	buffer_separate(out, " ");
	buffer_printf(out, "(%s)", remark);
}

static char *summarise(const struct results *results, size_t index)
{
	const struct rule *rule = &results->damper.ruleset->rules.items[index];
	const struct standing *standing = &results->damper.standings[index];
	AUTO_FREE char *cause = results_cause(results, index);
	struct buffer out = {};

	if (cause)
		buffer_printf(&out, "%s", cause);
	else
		list_outputs(&out, rule, &standing->outputs);
	FOREACH(note, standing->verdict.notes)
		add_remark(&out, *note);
	if (rule->dry_run)
		add_remark(&out, "dry run");
	if (rule->selector.count)
		add_remark(&out, "nodeSelector not evaluated");
	return buffer_take(&out);
}

/* The order of the summary. */
enum relevance {
	RELEVANCE_HERE,
	RELEVANCE_UNUSED, /* a built-in rule that could suit any machine, and is not ready */
	RELEVANCE_ELSEWHERE,
};

static enum relevance relevance_of(const struct results *results, size_t index)
{
	const struct rule *rule = &results->damper.ruleset->rules.items[index];
	const struct verdict *verdict = &results->damper.standings[index].verdict;
	bool is_asked_for = !rule->builtin || rule->has_when || rule->required;

	if (verdict->applies == TRUTH_NO)
		return RELEVANCE_ELSEWHERE;
	return is_asked_for || verdict->truth != TRUTH_NO ? RELEVANCE_HERE : RELEVANCE_UNUSED;
}

static void add_summary_row(struct table *table, const struct results *results, size_t rule)
{
	AUTO_FREE char *detail = summarise(results, rule);
	const char *name = results->damper.ruleset->rules.items[rule].name;
	const char *state = rule_state_names[goal_rule_state(&results->goal, rule)];

	add_row(table, (const char *[MAX_COLUMNS]){ name, state, detail });
}

static void print_summary(const struct results *results)
{
	struct table table = { 3, "" };

	add_row(&table, (const char *[MAX_COLUMNS]){ "RULE", "STATE", "DETAIL" });
	for (enum relevance relevance = 0; relevance <= RELEVANCE_ELSEWHERE; relevance++)
		FOREACH(rule, results->rules)
			if (relevance_of(results, *rule) == relevance)
				add_summary_row(&table, results, *rule);
	print_and_clear(&table);
}

static void add_check_rows(struct table *table, const char *prefix, const struct clause *clause,
			   const struct scope *scope)
{
	for (size_t i = 0; i < clause_size(clause); i++) {
		unsigned branch;
		const struct check *check = clause_check(clause, i, &branch);
		CLEANUP(explanation_clear)
		struct explanation explanation = check_explain(check, scope);
		const char *state = rule_state_names[rule_state_of(explanation.truth)];
		CLEANUP(buffer_clear) struct buffer title = {};

		buffer_printf(&title, "%s", prefix);
		if (branch)
			buffer_printf(&title, "anyOf %u: ", branch);
		buffer_printf(&title, "%s", explanation.kind);
		if (!text_equal(explanation.kind, check->subject))
			buffer_printf(&title, " %s", check->subject);
		add_row(table, (const char *[MAX_COLUMNS]){ title.text, state, check->expected.text,
							    explanation.found.text });
	}
}

static void print_checks(const struct rule *rule, const struct scope *scope)
{
	struct table table = { 4, "  " };

	add_row(&table, (const char *[MAX_COLUMNS]){ "CHECK", "STATE", "EXPECTED", "FOUND" });
	add_check_rows(&table, "when: ", &rule->when, scope);
	add_check_rows(&table, "", &rule->checks, scope);
	print_and_clear(&table);
}

/* Every failing check that stands in the way, and not only the first. */
static void print_further_causes(const struct rule *rule, const struct scope *scope,
				 const char *first)
{
	FOREACH(check, rule->checks.all) {
		CLEANUP(explanation_clear)
		struct explanation explanation = check_explain(check, scope);

		if (explanation.cause.length && !text_equal(explanation.cause.text, first))
			print_line("  cause: %s", explanation.cause.text);
	}
}

static void print_details(const struct results *results, size_t index)
{
	const struct rule *rule = &results->damper.ruleset->rules.items[index];
	const struct verdict *verdict = &results->damper.standings[index].verdict;
	AUTO_FREE char *name = text_escape(rule->name, true);
	AUTO_FREE char *cause = results_cause(results, index);
	enum rule_state state = goal_rule_state(&results->goal, index);
	CLEANUP(review_clear) struct review review;

	review_open(&review, &results->damper, index);
	printf("%s: ", name);
	print_state(rule_state_names[state]);
	print_line(" (%s%s%s)", results_require(results, index) ? "required; " : "",
		   rule->dry_run ? "dry run, so nothing is published; " : "", rule->origin);
	if (!rule_obstacle(rule))
		print_checks(rule, &review.scope);
	if (rule->selector.count)
		print_line("  nodeSelector: not evaluated, since probe reads no Node");

	if (cause)
		print_line("  cause: %s", cause);
	if (cause && state != STATE_SKIPPED && !rule->mistake && verdict->applies == TRUTH_YES)
		print_further_causes(rule, &review.scope, cause);
	if (!cause)
		FOREACH(output, verdict->outputs)
			print_line("  %s: %s=%s", output_types[output->kind]->name, output->key,
				   output->value);
	FOREACH(note, verdict->notes)
		print_line("  note: %s", *note);
}

void results_print_table(const struct results *results)
{
	if (!results->named) {
		print_summary(results);
		return;
	}
	FOREACH(rule, results->rules) {
		if (rule != results->rules.items)
			putchar('\n');
		print_details(results, *rule);
	}
}
