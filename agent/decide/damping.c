#include "decide/damping.h"

#include "decide/explain.h"

/* A driver may leave and return this often in quick succession before it is held back. */
#define FREE_FLAPS 3

/* Values that change again within this time wait for as long a pause, up to the limit. */
#define BURST_GAP SEC
#define BURST_LIMIT (10 * SEC)

void damper_clear(struct damper *damper)
{
	for (size_t i = 0; damper->standings && i < damper->ruleset->rules.count; i++) {
		strmap_clear(&damper->standings[i].verdict.labels);
		strmap_clear(&damper->standings[i].labels);
		outputs_clear(&damper->standings[i].outputs);
	}
	free(TAKE(damper->standings));
}

void damper_set_rules(struct damper *damper, const struct ruleset *ruleset)
{
	struct standing *standings = xcalloc(ruleset->rules.count * sizeof(*standings));
	struct earlier {
		const char *name;
		const struct standing *standing;
	};
	VECTOR(struct earlier) by_name = {};

	for (size_t i = 0; damper->standings && i < damper->ruleset->rules.count; i++)
		*VECTOR_PUSH(by_name) = (struct earlier){ damper->ruleset->rules.items[i].name,
							  &damper->standings[i] };
	VECTOR_SORT(by_name, compare_items_by_name);

	for (size_t i = 0; i < ruleset->rules.count; i++) {
		const struct earlier *earlier = VECTOR_FIND(by_name, ruleset->rules.items[i].name);

		if (!earlier)
			continue;
		standings[i].stance = earlier->standing->stance;
		standings[i].unknown_since = earlier->standing->unknown_since;
		standings[i].flap_debt = earlier->standing->flap_debt;
	}
	free(by_name.items);

	damper_clear(damper);
	damper->ruleset = ruleset;
	damper->standings = standings;
	damper->evaluated = false;
}

static void record(const struct damper *damper, struct standing *standing, struct verdict verdict,
		   usec_t now)
{
	if (standing->verdict.truth == TRUTH_YES && verdict.truth == TRUTH_NO)
		standing->flap_debt = MIN(MAX(standing->flap_debt, now) + damper->hold_down,
					  now + (FREE_FLAPS + 1) * damper->hold_down);

	if (verdict.truth != TRUTH_UNKNOWN)
		standing->unknown_since = 0;
	else if (!standing->unknown_since)
		standing->unknown_since = now;

	/* The first look at a rule is no change, and starts no burst. */
	if (damper->evaluated && !strmap_equal(&verdict.labels, &standing->verdict.labels)) {
		standing->in_burst = standing->changed_at && now - standing->changed_at < BURST_GAP;
		standing->changed_at = now;
	}
	strmap_clear(&standing->verdict.labels);
	standing->verdict = verdict;
}

unsigned damper_evaluate_kinds(struct damper *damper, unsigned changed, usec_t now)
{
	CLEANUP(scope_clear) struct scope scope = scope_begin(damper->facts);
	unsigned polled = 0;

	for (size_t i = 0; i < damper->ruleset->rules.count; i++) {
		const struct rule *rule = &damper->ruleset->rules.items[i];
		struct standing *standing = &damper->standings[i];

		if (!damper->evaluated || (rule->uses & changed))
			record(damper, standing, rule_evaluate(rule, &scope), now);
		scope_pass(&scope, rule, standing->verdict.truth);
		/* Nothing announces that a failed read would now work. */
		if (standing->verdict.truth == TRUTH_UNKNOWN || standing->verdict.in_doubt)
			polled |= rule->uses;
		polled |= standing->verdict.polled;
	}
	damper->evaluated = true;
	return polled;
}

static usec_t advance_ready(const struct damper *damper, struct standing *standing, usec_t now)
{
	usec_t due = now;

	if (standing->stance == STANCE_WITHDRAW)
		due = standing->flap_debt - FREE_FLAPS * damper->hold_down;
	else if (standing->stance == STANCE_PUBLISH &&
		 strmap_equal(&standing->labels, &standing->verdict.labels))
		return NEVER;
	else if (standing->stance == STANCE_PUBLISH && standing->in_burst)
		due = MIN(standing->changed_at + BURST_GAP, standing->shown_at + BURST_LIMIT);
	if (due > now)
		return due;

	strmap_clear(&standing->labels);
	strmap_merge(&standing->labels, &standing->verdict.labels);
	outputs_clear(&standing->outputs);
	FOREACH(label, standing->labels)
		outputs_set(&standing->outputs, OUTPUT_LABEL, label->key, label->value);
	standing->stance = STANCE_PUBLISH;
	standing->shown_at = now;
	return NEVER;
}

static usec_t advance(const struct damper *damper, struct standing *standing, usec_t now)
{
	usec_t lapses = standing->unknown_since + damper->grace;

	if (standing->verdict.truth == TRUTH_YES)
		return advance_ready(damper, standing, now);

	/* A failed read must not bring back, or keep, a label that was already on its way out. */
	if (standing->verdict.truth == TRUTH_UNKNOWN && standing->stance != STANCE_WITHDRAW &&
	    now < lapses) {
		standing->stance = STANCE_HOLD;
		return lapses;
	}
	standing->stance = STANCE_WITHDRAW;
	return NEVER;
}

usec_t damper_advance(struct damper *damper, usec_t now)
{
	usec_t next = NEVER;

	for (size_t i = 0; i < damper->ruleset->rules.count; i++) {
		usec_t due = advance(damper, &damper->standings[i], now);

		next = MIN(next, due);
	}
	return next;
}

struct scope damper_scope(const struct damper *damper, size_t rule)
{
	struct scope scope = scope_begin(damper->facts);

	/* Only a rule that reads rule.matched uses every kind of fact. */
	if (damper->ruleset->rules.items[rule].uses == FACT_ALL)
		for (size_t i = 0; i < rule; i++)
			scope_pass(&scope, &damper->ruleset->rules.items[i],
				   damper->standings[i].verdict.truth);
	return scope;
}

char *damper_explain(const struct damper *damper, size_t rule)
{
	enum truth truth = damper->standings[rule].verdict.truth;

	if (truth == TRUTH_YES)
		return xstrdup("its driver keeps coming and going, so it is held back");

	CLEANUP(scope_clear) struct scope scope = damper_scope(damper, rule);

	return rule_explain(&damper->ruleset->rules.items[rule], truth, &scope);
}

bool standing_keeps(const struct standing *standing, const struct claim *claim, const char *shown)
{
	return standing->stance == STANCE_PUBLISH && standing->verdict.in_doubt && !claim->value;
}

void damper_evaluate(struct damper *damper, usec_t now)
{
	damper_evaluate_kinds(damper, FACT_ALL, now);
}
