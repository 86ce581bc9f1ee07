#include "decide/goal.h"

#include "base/label.h"
#include "decide/bids.h"
#include "decide/holds.h"
#include "decide/readiness.h"
#include "decide/roles.h"

const char *const rule_state_names[STATE_COUNT] = {
	[STATE_READY] = "ready",
	[STATE_NOT_READY] = "not-ready",
	[STATE_UNKNOWN] = "unknown",
	[STATE_SKIPPED] = "skipped",
};

enum rule_state rule_state_of(enum truth truth)
{
	if (truth == TRUTH_UNKNOWN)
		return STATE_UNKNOWN;
	return truth == TRUTH_YES ? STATE_READY : STATE_NOT_READY;
}

/* What owning the output takes from the Node's annotations. */
static size_t cost_of(const struct goal *goal, enum output_kind kind,
		      const struct output_goal *output)
{
	size_t listing = strlen(output->key) + strlen("\"\",");

	if (!output_types[kind]->values_are_annotations)
		return listing;

	const char *value = text_or(output->value, node_value(goal->node, kind, output->key));

	return listing + strlen(output->key) + strlen(text_or(value, ""));
}

/* What is ours already has the first call on the budget, so a new rule evicts nothing. */
static void apply_budget(struct goal *goal, enum output_kind kind)
{
	size_t spent = 0;

	FOREACH(output, goal->outputs[kind])
		if (output->listed)
			spent += cost_of(goal, kind, output);

	FOREACH(output, goal->outputs[kind]) {
		if (output->listed || output->intent != INTENT_SET)
			continue;
		spent += cost_of(goal, kind, output);
		if (spent <= output_types[kind]->budget)
			continue;
		output->intent = INTENT_HOLD;
		output->value = NULL;
		goal->over_budget[kind]++;
	}
}

struct goal goal_build(const struct damper *damper, const struct node *node,
		       const struct goal_settings *settings)
{
	struct goal goal = { .damper = damper, .node = node, .expires = NEVER };

	if (settings)
		goal.settings = *settings;
	goal.settings.taint_key = text_or(goal.settings.taint_key, TAINT_KEY);
	goal.settings.publishes[OUTPUT_LABEL] = true;

	roles_assign(&goal);
	FOREACH_OUTPUT_KIND(kind)
		bids_settle(&goal, kind);
	if (!node)
		return goal;

	holds_apply(&goal);
	FOREACH_OUTPUT_KIND(kind)
		apply_budget(&goal, kind);
	readiness_judge(&goal);
	return goal;
}

enum rule_state goal_rule_state(const struct goal *goal, size_t rule)
{
	const struct standing *standing = &goal->damper->standings[rule];

	if (goal->roles[rule] != ROLE_ACTIVE)
		return STATE_SKIPPED;
	if (standing->verdict.truth == TRUTH_UNKNOWN)
		return STATE_UNKNOWN;
	return standing->stance == STANCE_PUBLISH ? STATE_READY : STATE_NOT_READY;
}

bool goal_requires(const struct goal *goal, size_t index)
{
	const struct rule *rule = &goal->damper->ruleset->rules.items[index];

	if (!rule->required || rule->dry_run || goal->roles[index] != ROLE_ACTIVE)
		return false;

	const struct standing *standing = &goal->damper->standings[index];

	return standing->stance == STANCE_HOLD || standing->verdict.applies != TRUTH_NO;
}

bool goal_is_over_budget(const struct goal *goal)
{
	FOREACH_OUTPUT_KIND(kind)
		if (goal->over_budget[kind])
			return true;
	return false;
}

static char *explain_rule(const struct goal *goal, const struct output_goal *output)
{
	const char *name = goal->damper->ruleset->rules.items[output->rule].name;
	enum rule_state state = goal_rule_state(goal, output->rule);

	if (goal->roles[output->rule] == ROLE_SKIPPED)
		return xasprintf("rule %s is skipped, and would not give this value", name);
	if (goal->roles[output->rule] == ROLE_UNSELECTED)
		return xasprintf("the nodeSelector of rule %s does not match this Node", name);
	if (state == STATE_READY)
		return xasprintf("rule %s is ready%s", name,
				 output->value ? "" : ", but has no value for it");

	AUTO_FREE char *cause = damper_explain(goal->damper, output->rule);

	return xasprintf("rule %s is %s: %s", name,
			 state == STATE_UNKNOWN ? "still unknown" : "not ready", cause);
}

char *goal_explain(const struct goal *goal, const struct output_goal *output)
{
	if (goal->settings.pruning)
		return xstrdup("pruned");

	switch (output->ground) {
	case GROUND_RULE:
		return explain_rule(goal, output);
	case GROUND_SKIP_MARK:
		return xasprintf("rule %s is %sskipped",
				 goal->damper->ruleset->rules.items[output->rule].name,
				 output->value ? "" : "no longer ");
	case GROUND_BROKEN_FILE:
		return xasprintf("its rule in %s still cannot be loaded", output->file);
	case GROUND_TURNED_OFF:
		return xstrdup("--publish does not name its kind");
	case GROUND_READINESS:
		return goal_explain_condition(goal);
	case GROUND_FORMER_TAINT:
		return xstrdup(goal->settings.taint ? "--taint-key names another key"
						    : "--taint is off");
	case GROUND_NO_RULE:
		break;
	}
	return xstrdup("no rule publishes it any more");
}

char *goal_explain_condition(const struct goal *goal)
{
	if (goal->settings.pruning)
		return xstrdup("pruned");
	return xstrdup(text_or(goal->condition.message, "no rule is required"));
}

void goal_clear(struct goal *goal)
{
	FOREACH_OUTPUT_KIND(kind)
		free(goal->outputs[kind].items);
	free(goal->roles);
	free(goal->status);
	strv_clear(&goal->readiness_keys);
	strv_clear(&goal->texts);
	condition_clear(&goal->condition);
	*goal = (struct goal){};
}
