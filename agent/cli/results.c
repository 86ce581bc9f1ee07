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
		FOREACH(own, results->damper.standings[*rule].labels) {
			const struct output_goal *label =
				VECTOR_FIND(results->goal.outputs[OUTPUT_LABEL], own->key);

			if (label && goal_rule_state(&results->goal, *rule) == STATE_READY)
				strmap_set(&results->labels, label->key, label->value);
		}
	}
}

void results_evaluate(struct results *results, const struct ruleset *ruleset,
		      const struct facts *facts)
{
	usec_t now = clock_now();

	results->damper.facts = facts;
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
	json_set_string(object, "name", explanation.name);
	json_set_string(object, "state", rule_state_names[rule_state_of(explanation.truth)]);
	json_set_string(object, "expected", explanation.expected.text);
	json_set_string(object, "found", explanation.found.text);
	json_set_optional(object, "cause", explanation.cause.text);
	if (check->branch)
		json_set(object, "anyOf", must(json_object_new_int64(check->branch)));
}

static void write_rule(json_object *object, const struct results *results, size_t index)
{
	const struct rule *rule = &results->damper.ruleset->rules.items[index];
	CLEANUP(scope_clear) struct scope scope = damper_scope(&results->damper, index);
	AUTO_FREE char *cause = results_cause(results, index);

	json_set_string(object, "name", rule->name);
	json_set_string(object, "state", rule_state_names[goal_rule_state(&results->goal, index)]);
	json_set_optional(object, "cause", cause);
	json_set_bool(object, "required", rule->required);
	json_set_string(object, "source", rule->origin);
	json_set_optional(object, "nodeSelector", rule->selector.count ? "not evaluated" : NULL);

	json_object *checks = json_set_array(object, "checks");

	FOREACH(check, rule->checks)
		if (!rule->unsupported)
			write_check(json_append_object(checks), check, &scope);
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
