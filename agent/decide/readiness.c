#include "decide/readiness.h"

#include "base/label.h"
#include "decide/holds.h"

#define MAX_MESSAGE 1000

/* What the required rules and the broken files add up to. */
struct tally {
	bool any_required;
	struct buffer missing; /* the rules that are not ready, with their causes */
	bool is_held;	       /* a rule is within its grace period, or is still to be listed */
	bool may_not_apply;    /* a rule is not ready, and it is unknown whether it matters here */
	const struct broken_file *lapsed;   /* it had a required rule, and its grace is over */
	const struct broken_file *doubtful; /* it may have one */
	const struct broken_file *harmless;
};

static char *quote(const char *cause)
{
	AUTO_FREE char *cut = xstrndup(cause, MAX_MESSAGE / 4);

	return text_escape(cut, true);
}

static void name_missing(struct buffer *missing, const struct goal *goal, size_t rule)
{
	if (missing->length > MAX_MESSAGE)
		return;

	AUTO_FREE char *cause = damper_explain(goal->damper, rule);
	AUTO_FREE char *quoted = quote(cause);

	buffer_separate(missing, ", ");
	buffer_printf(missing, "%s (%s)", goal->damper->ruleset->rules.items[rule].name, quoted);
	if (missing->length > MAX_MESSAGE)
		buffer_printf(missing, ", ...");
}

static void count_rule(struct tally *tally, const struct goal *goal, size_t rule)
{
	const struct standing *standing = &goal->damper->standings[rule];

	tally->any_required = true;
	switch (standing->stance) {
	case STANCE_HOLD:
		tally->is_held = true;
		break;
	case STANCE_WITHDRAW:
		if (standing->verdict.applies == TRUTH_UNKNOWN)
			tally->may_not_apply = true;
		else
			name_missing(&tally->missing, goal, rule);
		break;
	case STANCE_PUBLISH:
		break;
	}
}

static void count_broken(struct tally *tally, const struct goal *goal,
			 const struct broken_file *broken)
{
	bool is_required = holds_is_required(goal, broken);
	/* Or a restart would turn it Unknown for another grace period. */
	bool had_lapsed = text_equal(goal->node->condition.status, "False") &&
			  text_equal(goal->node->condition.reason, REASON_BROKEN);
	bool in_grace = holds_is_in_grace(goal, broken);

	if (broken->damage == DAMAGE_NOT_LISTED)
		tally->is_held = true;
	else if (is_required && (had_lapsed || !in_grace))
		tally->lapsed = broken;
	else if (in_grace && (is_required || !broken->is_secondary))
		tally->doubtful = broken;
	else if (!broken->is_secondary)
		tally->harmless = broken;
}

static void set_condition(struct goal *goal, const char *status, const char *reason,
			  const char *message)
{
	goal->condition.status = xstrdup(status);
	goal->condition.reason = xstrdup(reason);
	goal->condition.message = xstrdup(message);
}

static void blame_file(struct goal *goal, const char *status, const struct broken_file *broken)
{
	AUTO_FREE char *quoted = quote(broken->error);
	AUTO_FREE char *message = xasprintf("rules cannot be loaded: %s", quoted);

	set_condition(goal, status, REASON_BROKEN, message);
}

static void set_unknown(struct goal *goal)
{
	set_condition(goal, "Unknown", REASON_UNKNOWN, "a rule or a probe could not be read");
}

static void hold_condition(struct goal *goal, const struct tally *tally)
{
	const struct condition *shown = &goal->node->condition;

	if (!shown->status && !tally->any_required && !goal->settings.heartbeat)
		return;
	if (!shown->status || text_equal(shown->reason, REASON_AGENT_STALE)) {
		set_unknown(goal);
		return;
	}
	condition_copy(&goal->condition, shown);

	char *promise = strstr(text_or(goal->condition.message, ""), HEARTBEAT_PROMISE);

	if (promise)
		*promise = '\0';
}

/* Returns what should become of the taint. */
static enum intent choose_condition(struct goal *goal, const struct tally *tally)
{
	if (tally->missing.length) {
		AUTO_FREE char *message = xasprintf("not ready: %s", tally->missing.text);

		set_condition(goal, "False", REASON_MISSING, message);
		return INTENT_SET;
	}
	if (tally->lapsed) {
		blame_file(goal, "False", tally->lapsed);
		return INTENT_SET;
	}
	if (tally->doubtful) {
		blame_file(goal, "Unknown", tally->doubtful);
		return INTENT_HOLD;
	}
	if (tally->may_not_apply) {
		set_unknown(goal);
		return INTENT_HOLD;
	}
	if (tally->is_held) {
		hold_condition(goal, tally);
		return INTENT_HOLD;
	}

	if (tally->any_required)
		set_condition(goal, "True", REASON_READY, "all required drivers are ready");
	else if (tally->harmless)
		blame_file(goal, "Unknown", tally->harmless);
	else if (goal->settings.heartbeat)
		set_condition(goal, "True", REASON_NONE_REQUIRED, "no rule is required");
	return INTENT_REMOVE;
}

static enum intent judge_condition(struct goal *goal)
{
	const struct ruleset *ruleset = goal->damper->ruleset;
	struct tally tally = {};

	for (size_t i = 0; i < ruleset->rules.count; i++)
		if (goal_requires(goal, i))
			count_rule(&tally, goal, i);
	FOREACH(broken, ruleset->broken)
		count_broken(&tally, goal, broken);

	enum intent taint = choose_condition(goal, &tally);
	long long seconds = (goal->settings.heartbeat + SEC - 1) / SEC;

	if (seconds && goal->condition.status)
		text_assign(&goal->condition.message,
			    xasprintf("%s" HEARTBEAT_PROMISE "%llds)",
				      text_or(goal->condition.message, ""), seconds));
	buffer_clear(&tally.missing);
	return taint;
}

/* It overrules any rule that names the same taint. */
static void put_taint(struct goal *goal, struct output_goal taint)
{
	struct output_goal *slot = VECTOR_FIND(goal->outputs[OUTPUT_TAINT], taint.key);

	if (!slot)
		slot = VECTOR_INSERT(
			goal->outputs[OUTPUT_TAINT],
			VECTOR_SEEK(goal->outputs[OUTPUT_TAINT], taint.key, compare_name_to_item));
	*slot = taint;
}

static void lift_taint(struct goal *goal, const char *key, enum ground ground)
{
	FOREACH(shown, goal->node->values[OUTPUT_TAINT])
		if (taint_has_key(shown->key, key))
			put_taint(goal, (struct output_goal){ shown->key, INTENT_REMOVE, NULL,
							      ground, NO_RULE });
}

/* Returns whether the Node has it already. The kubelet may have registered it with a value. */
static bool add_taint(struct goal *goal)
{
	char *key = xasprintf("%s:" TAINT_EFFECT, goal->settings.taint_key);
	const char *shown = node_value(goal->node, OUTPUT_TAINT, key);

	strv_take(&goal->texts, key);
	put_taint(goal, (struct output_goal){ key, INTENT_SET, text_or(shown, ""), GROUND_READINESS,
					      NO_RULE });
	return shown;
}

static void find_readiness_keys(struct goal *goal)
{
	if (goal->settings.taint || goal->settings.pruning) {
		strv_add(&goal->readiness_keys, goal->settings.taint_key);
		/* 0.1.0 kept no record of its taint. */
		strv_add_unique(&goal->readiness_keys, TAINT_KEY);
	}
	FOREACH(key, goal->node->state.readiness_taints)
		if (readiness_key_is_valid(*key))
			strv_add_unique(&goal->readiness_keys, *key);
}

static bool is_former_key(const struct goal *goal, const char *key)
{
	return !goal->settings.taint || !text_equal(key, goal->settings.taint_key);
}

static bool has_former_taint(const struct goal *goal)
{
	FOREACH(key, goal->readiness_keys)
		FOREACH(shown, goal->node->values[OUTPUT_TAINT])
			if (is_former_key(goal, *key) && taint_has_key(shown->key, *key))
				return true;
	return false;
}

static void judge_taints(struct goal *goal, enum intent intent)
{
	if (!goal->settings.taint)
		intent = INTENT_REMOVE;
	else if (intent == INTENT_HOLD && has_former_taint(goal))
		intent = INTENT_SET;

	/* A former taint guards the Node until the new one is there. */
	if (intent == INTENT_SET && !add_taint(goal))
		return;
	FOREACH(key, goal->readiness_keys) {
		if (is_former_key(goal, *key))
			lift_taint(goal, *key, GROUND_FORMER_TAINT);
		else if (intent == INTENT_REMOVE)
			lift_taint(goal, *key, GROUND_READINESS);
	}
}

void readiness_judge(struct goal *goal)
{
	find_readiness_keys(goal);
	judge_taints(goal, goal->settings.pruning ? INTENT_REMOVE : judge_condition(goal));
}
