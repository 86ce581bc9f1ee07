#include "cli/results.h"

#include <stdio.h>

#include "base/json.h"
#include "base/loop.h"
#include "decide/explain.h"

static void collect_labels(struct results *results)
{
	FOREACH(label, results->goal.outputs[OUTPUT_LABEL])
		if (label->value && !results->named)
			strmap_set(&results->labels, label->key, label->value);
	if (!results->named)
		return;

	/* Where rules share a key, the value is the winner's, as it would be on the Node. */
	FOREACH(rule, results->rules) {
		if (goal_rule_state(&results->goal, *rule) != STATE_READY ||
		    results->damper.ruleset->rules.items[*rule].dry_run)
			continue;
		FOREACH(own, results->damper.standings[*rule].outputs) {
			const struct output_goal *label =
				VECTOR_FIND(results->goal.outputs[OUTPUT_LABEL], own->key);

			if (own->kind == OUTPUT_LABEL && label && label->value)
				strmap_set(&results->labels, label->key, label->value);
		}
	}
}

void results_evaluate(struct results *results, const struct ruleset *ruleset, struct facts *facts)
{
	usec_t now = clock_now();

	results->damper.facts = facts;
	facts->live = false; /* no read is under way any more */
	damper_set_rules(&results->damper, ruleset);
	damper_evaluate(&results->damper, now);
	damper_advance(&results->damper, now);
	results->goal = goal_build(&results->damper, NULL, NULL);
	collect_labels(results);
}

char *results_cause(const struct results *results, size_t rule)
{
	switch (goal_rule_state(&results->goal, rule)) {
	case STATE_READY:
		return NULL;
	case STATE_SKIPPED:
		return xstrdup(text_or(results->damper.ruleset->rules.items[rule].unsupported,
				       "listed in skippedRules"));
	default:
		return damper_explain(&results->damper, rule);
	}
}

bool results_require(const struct results *results, size_t index)
{
	const struct rule *rule = &results->damper.ruleset->rules.items[index];
	bool is_elsewhere = results->damper.standings[index].verdict.applies == TRUTH_NO;

	return rule->required && !rule->dry_run && !is_elsewhere;
}

void results_clear(struct results *results)
{
	free(results->rules.items);
	strmap_clear(&results->labels);
	goal_clear(&results->goal);
	damper_clear(&results->damper);
}

void results_print_labels(const struct results *results)
{
	FOREACH(label, results->labels)
		printf("%s=%s\n", label->key, label->value);
}

static void write_check(json_object *object, const struct check *check, const struct scope *scope)
{
	CLEANUP(explanation_clear) struct explanation explanation = check_explain(check, scope);

	json_set_string(object, "kind", explanation.kind);
	json_set_string(object, "name", check->subject);
	json_set_string(object, "state", rule_state_names[rule_state_of(explanation.truth)]);
	json_set_string(object, "expected", check->expected.text);
	json_set_string(object, "found", explanation.found.text);
	json_set_optional(object, "cause", explanation.cause.text);
}

static void write_clause(json_object *list, const struct clause *clause, const struct scope *scope)
{
	for (size_t i = 0; i < clause_size(clause); i++) {
		json_object *object = json_append_object(list);
		unsigned branch;

		write_check(object, clause_check(clause, i, &branch), scope);
		if (branch)
			json_set(object, "anyOf", must(json_object_new_int64(branch)));
	}
}

static void write_other_outputs(json_object *object, const struct outputs *outputs)
{
	FOREACH(output, *outputs) {
		const char *kind = output_types[output->kind]->plural;

		if (output->kind == OUTPUT_LABEL)
			continue;
		if (!json_member(object, kind))
			json_set_object(object, kind);
		json_set_string(json_member(object, kind), output->key, output->value);
	}
}

static void write_rule(json_object *object, const struct results *results, size_t index)
{
	const struct rule *rule = &results->damper.ruleset->rules.items[index];
	const struct verdict *verdict = &results->damper.standings[index].verdict;
	enum rule_state state = goal_rule_state(&results->goal, index);
	AUTO_FREE char *cause = results_cause(results, index);
	CLEANUP(review_clear) struct review review;

	review_open(&review, &results->damper, index);
	json_set_string(object, "name", rule->name);
	json_set_string(object, "state", rule_state_names[state]);
	json_set_optional(object, "cause", cause);
	json_set_bool(object, "required", results_require(results, index));
	if (rule->has_when && verdict->applies != TRUTH_UNKNOWN)
		json_set_bool(object, "applies", verdict->applies == TRUTH_YES);
	if (rule->dry_run)
		json_set_bool(object, "dryRun", true);
	json_set_string(object, "source", rule->origin);
	json_set_optional(object, "nodeSelector", rule->selector.count ? "not evaluated" : NULL);
	if (verdict->notes.count)
		json_set_strv(object, "notes", &verdict->notes);
	if (state == STATE_READY)
		write_other_outputs(object, &verdict->outputs);
	if (rule->has_when)
		write_clause(json_set_array(object, "when"), &rule->when, &review.scope);

	json_object *checks = json_set_array(object, "checks");

	if (!rule_obstacle(rule))
		write_clause(checks, &rule->checks, &review.scope);
}

void results_print_json(const struct results *results)
{
	CLEANUP(json_putp) json_object *root = json_new_object();

	json_set_strmap(root, "labels", &results->labels);

	json_object *rules = json_set_array(root, "rules");

	FOREACH(rule, results->rules)
		write_rule(json_append_object(rules), results, *rule);
	puts(json_text(root, true));
}
