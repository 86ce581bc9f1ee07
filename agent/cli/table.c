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

/* A ready rule's labels, but for the one that its state already tells. */
static char *summarise(const struct results *results, size_t index)
{
	const struct rule *rule = &results->damper.ruleset->rules.items[index];
	AUTO_FREE char *cause = results_cause(results, index);
	AUTO_FREE char *own = label_key_for(rule->name, "");
	struct buffer out = {};

	if (cause) {
		buffer_printf(&out, "%s", cause);
	} else {
		FOREACH(label, results->damper.standings[index].labels) {
			bool derived =
				text_starts_with(label->key, own) && label->key[strlen(own)] == '.';

			if (text_equal(label->key, own))
				continue;
			buffer_separate(&out, ", ");
			buffer_printf(&out, "%s=%s", label->key + (derived ? strlen(own) + 1 : 0),
				      label->value);
		}
	}
	if (rule->selector.count)
		buffer_printf(&out, "%s(nodeSelector not evaluated)", out.length ? " " : "");
	return buffer_take(&out);
}

static void print_summary(const struct results *results)
{
	struct table table = { 3, "" };

	add_row(&table, (const char *[MAX_COLUMNS]){ "RULE", "STATE", "DETAIL" });
	FOREACH(rule, results->rules) {
		AUTO_FREE char *detail = summarise(results, *rule);

		add_row(&table,
			(const char *[MAX_COLUMNS]){
				results->damper.ruleset->rules.items[*rule].name,
				rule_state_names[goal_rule_state(&results->goal, *rule)], detail });
	}
	print_and_clear(&table);
}

static void print_checks(const struct rule *rule, const struct scope *scope)
{
	struct table table = { 4, "  " };

	add_row(&table, (const char *[MAX_COLUMNS]){ "CHECK", "STATE", "EXPECTED", "FOUND" });
	FOREACH(check, rule->checks) {
		CLEANUP(explanation_clear)
		struct explanation explanation = check_explain(check, scope);
		AUTO_FREE char *title =
			check->branch ? xasprintf("anyOf %u: %s %s", check->branch,
						  explanation.kind, explanation.name)
				      : xasprintf("%s %s", explanation.kind, explanation.name);

		add_row(&table, (const char *[MAX_COLUMNS]){
					title, rule_state_names[rule_state_of(explanation.truth)],
					explanation.expected.text, explanation.found.text });
	}
	print_and_clear(&table);
}

/* Every failing check that stands in the way, not only the first. */
static void print_causes(const struct rule *rule, const struct scope *scope, const char *first)
{
	print_line("  cause: %s", first);
	FOREACH(check, rule->checks) {
		CLEANUP(explanation_clear)
		struct explanation explanation = check_explain(check, scope);

		if (!check->branch && explanation.cause.length &&
		    !text_equal(explanation.cause.text, first))
			print_line("  cause: %s", explanation.cause.text);
	}
}

static void print_details(const struct results *results, size_t index)
{
	const struct rule *rule = &results->damper.ruleset->rules.items[index];
	CLEANUP(scope_clear) struct scope scope = damper_scope(&results->damper, index);
	AUTO_FREE char *name = text_escape(rule->name, true);
	AUTO_FREE char *cause = results_cause(results, index);
	enum rule_state state = goal_rule_state(&results->goal, index);

	printf("%s: ", name);
	print_state(rule_state_names[state]);
	print_line(" (%s%s)", rule->required ? "required; " : "", rule->origin);
	if (!rule->unsupported)
		print_checks(rule, &scope);
	if (rule->selector.count)
		print_line("  nodeSelector: not evaluated, since probe reads no Node");

	if (state == STATE_SKIPPED)
		print_line("  cause: %s", cause);
	else if (cause)
		print_causes(rule, &scope, cause);
	else
		FOREACH(label, results->damper.standings[index].labels)
			print_line("  label: %s=%s", label->key, label->value);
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
