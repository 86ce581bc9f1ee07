#include "base/label.h"
#include "daemon/observer.h"
#include "decide/explain.h"
#include "publish/patch.h"
#include "tests/fuzz/fuzz.h"

static void explain_clause(const struct clause *clause, const struct scope *scope)
{
	for (size_t i = 0; i < clause_size(clause); i++) {
		unsigned branch;
		const struct check *check = clause_check(clause, i, &branch);
		CLEANUP(explanation_clear) struct explanation words = check_explain(check, scope);

		REQUIRE(check->expected.length && words.found.length);
		REQUIRE((words.truth == TRUTH_YES) == !words.cause.length);
	}
}

static void explain(const struct damper *damper, size_t index)
{
	const struct rule *rule = &damper->ruleset->rules.items[index];
	AUTO_FREE char *cause = damper_explain(damper, index);
	CLEANUP(review_clear) struct review review;

	REQUIRE(*cause);
	review_open(&review, damper, index);
	explain_clause(&rule->when, &review.scope);
	if (!rule_obstacle(rule))
		explain_clause(&rule->checks, &review.scope);
}

void exercise(const struct ruleset *ruleset, struct facts *facts)
{
	CLEANUP(damper_clear) struct damper damper = { .facts = facts };
	CLEANUP(wants_clear) struct wants wants = {};
	const struct node node = {};
	struct goal_settings settings = { .taint = true };

	FOREACH_OUTPUT_KIND(kind)
		settings.publishes[kind] = true;
	strmap_clear(&facts->latches);
	wants_add_ruleset(&wants, ruleset);
	damper_set_rules(&damper, ruleset);
	damper_evaluate(&damper, SEC);
	damper_advance(&damper, SEC);
	for (size_t i = 0; i < ruleset->rules.count; i++)
		explain(&damper, i);

	CLEANUP(goal_clear) struct goal goal = goal_build(&damper, &node, &settings);

	FOREACH_OUTPUT_KIND(kind) {
		FOREACH(output, goal.outputs[kind]) {
			REQUIRE(output->ground == GROUND_READINESS ||
				output_is_valid(kind, output->key, output->value));
			free(goal_explain(&goal, output));
		}
	}
}
