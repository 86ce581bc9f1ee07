#include "decide/goal.h"

#include "base/label.h"

#define MAX_MESSAGE 1000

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

static bool is_marked_skipped(const struct rule *rule, const struct strmap *labels)
{
	AUTO_FREE char *key = label_key_for(rule->name, SUFFIX_MANAGED);

	return text_equal(strmap_get(labels, key), "false");
}

/* `marks`, if given, are labels whose NAME.managed=false stands in for skips that we cannot see. */
static void assign_roles(struct goal *goal, const struct node *node, const struct strmap *marks)
{
	const struct ruleset *ruleset = goal->damper->ruleset;
	CLEANUP(strv_clear) struct strv names = {};

	if (node) {
		/* A space may be part of an imported rule's name, or may separate names. */
		strv_split(&names, node->skip, ",\n");
		strv_split(&names, node->skip, ", \n");
	}

	bool all = strv_contains(&names, "*") || strmap_has(&ruleset->skipped, "*");

	goal->roles = xcalloc(ruleset->rules.count * sizeof(*goal->roles));
	for (size_t i = 0; i < ruleset->rules.count; i++) {
		const struct rule *rule = &ruleset->rules.items[i];

		if (all || rule->unsupported || strv_contains(&names, rule->name) ||
		    strmap_has(&ruleset->skipped, rule->name) ||
		    (marks && is_marked_skipped(rule, marks)))
			goal->roles[i] = ROLE_SKIPPED;
		else if (node && rule->selector.count &&
			 (node->only_own_labels ||
			  !selector_matches(&rule->selector, &node->labels)))
			goal->roles[i] = ROLE_UNSELECTED;
	}
}

static struct label_goal weigh_claim(const struct goal *goal, const struct claim *claim)
{
	const struct standing *standing = &goal->damper->standings[claim->rule];
	enum role role = goal->roles[claim->rule];
	struct label_goal label = { .key = claim->key,
				    .intent = INTENT_REMOVE,
				    .rule = claim->rule };

	if (role == ROLE_SKIPPED && !claim->marks_skip)
		label.intent = INTENT_RELEASE;
	else if (goal->pruning || role == ROLE_UNSELECTED)
		return label;
	else if (claim->marks_skip)
		label.value = role == ROLE_SKIPPED ? claim->value : NULL;
	else if (standing->stance == STANCE_HOLD)
		label.intent = INTENT_HOLD;
	else if (standing->stance == STANCE_PUBLISH)
		label.value = outputs_get(&standing->outputs, claim->kind, claim->key);

	if (label.value)
		label.intent = INTENT_SET;
	else if (standing_keeps(standing, claim, NULL))
		label.intent = INTENT_HOLD;
	return label;
}

static void add_claimed_keys(struct goal *goal, const struct node *node)
{
	struct label_goal *best = NULL;
	bool settled = false;

	FOREACH(claim, goal->damper->ruleset->claims) {
		struct label_goal label = weigh_claim(goal, claim);

		if (!best || !text_equal(best->key, claim->key)) {
			best = VECTOR_PUSH(goal->labels);
			*best = label;
			settled = false;
		}
		if (settled)
			continue;

		/* A failed read of the winning rule must not hand the key to the runner-up. */
		const char *shown = node && label.intent == INTENT_HOLD
					    ? strmap_get(&node->labels, claim->key)
					    : NULL;

		settled = shown && text_equal(shown, text_or(claim->value, shown));
		if (label.intent > best->intent || (settled && best->intent == INTENT_RELEASE))
			*best = label;
	}
}

/* Keys that only the annotation still knows: their rules were deleted, or cannot be read. */
static void add_listed_keys(struct goal *goal, const struct node *node)
{
	bool hold = goal->damper->ruleset->incomplete && !goal->pruning;

	strv_split(&goal->listed, node->owned, ",");
	VECTOR_SORT(goal->listed, compare_items_by_name);
	FOREACH(key, goal->listed) {
		struct label_goal *label = VECTOR_FIND(goal->labels, *key);

		if (!label_key_is_valid(*key) || label_key_is_reserved(*key))
			continue;
		if (!label) {
			label = VECTOR_INSERT(goal->labels, VECTOR_SEEK(goal->labels, *key,
									compare_name_to_item));
			*label = (struct label_goal){ *key, hold ? INTENT_HOLD : INTENT_REMOVE,
						      NULL, NO_RULE };
		}
		label->listed = true;
	}
}

static void set_condition(struct goal *goal, const char *status, const char *reason,
			  const char *message)
{
	goal->condition.status = xstrdup(status);
	goal->condition.reason = xstrdup(reason);
	goal->condition.message = xstrdup(message);
}

static void name_missing(struct buffer *missing, const struct goal *goal, size_t rule)
{
	if (missing->length > MAX_MESSAGE)
		return;

	AUTO_FREE char *cause = damper_explain(goal->damper, rule);
	AUTO_FREE char *cut = xstrndup(cause, MAX_MESSAGE / 4);
	AUTO_FREE char *valid = text_escape(cut, true);

	buffer_separate(missing, ", ");
	buffer_printf(missing, "%s (%s)", goal->damper->ruleset->rules.items[rule].name, valid);
	if (missing->length > MAX_MESSAGE)
		buffer_printf(missing, ", ...");
}

static void judge_required(struct goal *goal, const struct node *node)
{
	const struct ruleset *ruleset = goal->damper->ruleset;
	CLEANUP(buffer_clear) struct buffer missing = {};
	bool any = false, unsure = ruleset->incomplete;

	for (size_t i = 0; i < ruleset->rules.count; i++) {
		enum stance stance = goal->damper->standings[i].stance;

		if (!ruleset->rules.items[i].required || goal->roles[i] != ROLE_ACTIVE)
			continue;
		any = true;
		unsure |= stance == STANCE_HOLD;
		if (stance == STANCE_WITHDRAW)
			name_missing(&missing, goal, i);
	}

	if (missing.length) {
		AUTO_FREE char *message = xasprintf("not ready: %s", missing.text);

		set_condition(goal, "False", "DriversMissing", message);
		goal->taint = INTENT_SET;
	} else if (unsure) {
		goal->taint = INTENT_HOLD;
		if (node->condition.status)
			condition_copy(&goal->condition, &node->condition);
		else if (any)
			set_condition(goal, "Unknown", "DriversUnknown",
				      "a rule or a probe could not be read");
	} else if (any) {
		set_condition(goal, "True", "DriversReady", "all required drivers are ready");
	}
}

struct goal goal_build(const struct damper *damper, const struct node *node, bool taint)
{
	struct goal goal = { .damper = damper, .taint = INTENT_REMOVE };

	assign_roles(&goal, node, node && damper->ruleset->incomplete ? &node->labels : NULL);
	add_claimed_keys(&goal, node);
	if (node) {
		add_listed_keys(&goal, node);
		judge_required(&goal, node);
	}
	if (!taint)
		goal.taint = INTENT_HOLD;
	return goal;
}

struct goal goal_build_prune(const struct damper *damper, const struct node *node,
			     const struct strmap *first_labels)
{
	struct goal goal = { .damper = damper, .pruning = true, .taint = INTENT_REMOVE };

	assign_roles(&goal, node, first_labels);
	add_claimed_keys(&goal, node);
	add_listed_keys(&goal, node);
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

char *goal_explain(const struct goal *goal, const struct label_goal *label)
{
	if (goal->pruning)
		return xstrdup("pruned");
	if (label->rule == NO_RULE)
		return xstrdup("no rule publishes it any more");

	const struct rule *rule = &goal->damper->ruleset->rules.items[label->rule];
	enum rule_state state = goal_rule_state(goal, label->rule);
	AUTO_FREE char *mark = label_key_for(rule->name, SUFFIX_MANAGED);

	if (text_equal(label->key, mark))
		return xasprintf("rule %s is %sskipped", rule->name,
				 label->value ? "" : "no longer ");
	if (state == STATE_SKIPPED)
		return xasprintf("the nodeSelector of rule %s does not match this Node",
				 rule->name);
	if (state == STATE_READY)
		return xasprintf("rule %s is ready%s", rule->name,
				 label->value ? "" : ", but has no value for it");

	AUTO_FREE char *cause = damper_explain(goal->damper, label->rule);

	return xasprintf("rule %s is %s: %s", rule->name,
			 state == STATE_UNKNOWN ? "still unknown" : "not ready", cause);
}

void goal_clear(struct goal *goal)
{
	free(goal->roles);
	free(goal->labels.items);
	strv_clear(&goal->listed);
	condition_clear(&goal->condition);
	*goal = (struct goal){};
}
