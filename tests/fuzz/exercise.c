#include "base/label.h"
#include "decide/explain.h"
#include "facts/wants.h"
#include "publish/patch.h"
#include "tests/fuzz/fuzz.h"

static void explain(const struct damper *damper, size_t rule)
{
	CLEANUP(scope_clear) struct scope scope = damper_scope(damper, rule);
	AUTO_FREE char *cause = damper_explain(damper, rule);

	REQUIRE(*cause);
	FOREACH(check, damper->ruleset->rules.items[rule].checks) {
		CLEANUP(explanation_clear) struct explanation words = check_explain(check, &scope);

		REQUIRE(words.expected.length && words.found.length);
		REQUIRE((words.truth == TRUTH_YES) == !words.cause.length);
	}
}

void exercise(const struct ruleset *ruleset, const struct facts *facts)
{
	CLEANUP(damper_clear) struct damper damper = { .facts = facts };
	CLEANUP(wants_clear) struct wants wants = {};
	const struct node node = {};
	struct goal_settings settings = { .taint = true };

	FOREACH_OUTPUT_KIND(kind)
		settings.publishes[kind] = true;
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
