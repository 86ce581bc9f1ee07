#include "decide/verdict.h"

#include "decide/imported.h"
#include "decide/yields.h"

static void clear_outputs(struct verdict *verdict)
{
	outputs_clear(&verdict->outputs);
	strmap_clear(&verdict->vars);
	free(TAKE(verdict->version));
	FOREACH(doubt, verdict->doubts)
		free(doubt->key);
	free(TAKE(verdict->doubts.items));
	verdict->doubts.count = 0;
	strv_clear(&verdict->notes);
}

static bool waits_for_a_read(const struct verdict *verdict)
{
	bool is_settled = verdict->truth == TRUTH_NO && verdict->applies != TRUTH_UNKNOWN;

	FOREACH(poll, verdict->polls)
		if (poll->pending)
			return !is_settled;
	return false;
}

static void add_outputs(struct verdict *verdict, const struct rule *rule,
			const struct outcome *outcome, const struct scope *scope)
{
	switch (rule->format) {
	case FORMAT_NATIVE:
		yields_evaluate(rule, outcome, scope, verdict);
		break;
	case FORMAT_NFD:
		verdict->truth = imported_evaluate(rule, scope, verdict);
		break;
	}
	if (verdict->truth != TRUTH_YES)
		clear_outputs(verdict);
}

struct verdict rule_evaluate(const struct rule *rule, const struct scope *given, bool has_applied)
{
	struct verdict verdict = { TRUTH_NO, TRUTH_YES };
	const struct scope scope = { given->facts, given->derived, &verdict.polls };
	struct outcome outcome = { TRUTH_NO };

	if (rule_obstacle(rule))
		return verdict;
	if (rule->has_when && !has_applied)
		verdict.applies = clause_evaluate(&rule->when, &scope).truth;
	/* Having held once, `when` holds for good. */
	if (verdict.applies == TRUTH_YES)
		polls_truncate(&verdict.polls, 0);
	if (verdict.applies != TRUTH_NO)
		outcome = clause_evaluate(&rule->checks, &scope);
	verdict.truth = truth_and(verdict.applies, outcome.truth);

	if (verdict.truth == TRUTH_YES)
		add_outputs(&verdict, rule, &outcome, &scope);
	verdict.pending = waits_for_a_read(&verdict);
	return verdict;
}

struct verdict verdict_copy(const struct verdict *verdict)
{
	struct verdict copy = { verdict->truth, verdict->applies, verdict->pending };

	outputs_merge(&copy.outputs, &verdict->outputs);
	strmap_merge(&copy.vars, &verdict->vars);
	copy.version = xstrdup(verdict->version);
	copy.failure = xstrdup(verdict->failure);
	FOREACH(doubt, verdict->doubts) {
		struct doubted *added = VECTOR_PUSH(copy.doubts);

		*added = *doubt;
		added->key = xstrdup(doubt->key);
	}
	FOREACH(note, verdict->notes)
		strv_add(&copy.notes, *note);
	return copy;
}

void verdict_clear(struct verdict *verdict)
{
	clear_outputs(verdict);
	polls_clear(&verdict->polls);
	free(TAKE(verdict->failure));
}
