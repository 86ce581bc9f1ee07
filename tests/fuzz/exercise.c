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

	wants_add_ruleset(&wants, ruleset);
	damper_set_rules(&damper, ruleset);
	damper_evaluate(&damper, SEC);
	damper_advance(&damper, SEC);
	for (size_t i = 0; i < ruleset->rules.count; i++)
		explain(&damper, i);

	CLEANUP(goal_clear) struct goal goal = goal_build(&damper, &node, true);

	FOREACH(label, goal.labels) {
		REQUIRE(label_key_is_valid(label->key) && !label_key_is_reserved(label->key));
		REQUIRE(!label->value || label_value_is_valid(label->value));
		free(goal_explain(&goal, label));
	}
}
