#include "decide/damping.h"

#include "decide/derived.h"
#include "decide/explain.h"

/* A driver may leave and return this often in quick succession before it is held back. */
#define FREE_FLAPS 3

/* Values that change again within this time wait for as long a pause, up to the limit. */
#define BURST_GAP SEC
#define BURST_LIMIT (10 * SEC)

void damper_clear(struct damper *damper)
{
	for (size_t i = 0; damper->standings && i < damper->ruleset->rules.count; i++) {
		verdict_clear(&damper->standings[i].verdict);
		outputs_clear(&damper->standings[i].outputs);
	}
	free(TAKE(damper->standings));
	free(TAKE(damper->is_outdated));
	dependents_clear(&damper->dependents);
	facts_clear(&damper->derived);
}

/* Until the new rule's facts have been read, it shows what the old one did. */
static void inherit(struct standing *standing, const struct standing *earlier)
{
	*standing = *earlier;
	standing->verdict = verdict_copy(&earlier->verdict);
	standing->outputs = (struct outputs){};
	outputs_merge(&standing->outputs, &earlier->outputs);
	standing->changed_at = 0;
	standing->in_burst = false;
}

static struct standing *carry_over(const struct damper *damper, const struct ruleset *ruleset)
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

		if (earlier)
			inherit(&standings[i], earlier->standing);
		else
			standings[i].verdict = (struct verdict){ TRUTH_UNKNOWN, TRUTH_UNKNOWN };
	}
	free(by_name.items);
	return standings;
}

void damper_set_rules(struct damper *damper, const struct ruleset *ruleset)
{
	struct standing *standings = carry_over(damper, ruleset);

	damper_clear(damper);
	damper->ruleset = ruleset;
	damper->standings = standings;
	damper->dependents = dependents_build(ruleset);
	damper->is_outdated = xcalloc(ruleset->rules.count * sizeof(*damper->is_outdated));
	damper->evaluated = false;
	derived_start(&damper->derived);
	damper_outdate_all(damper);
}

void damper_outdate_all(struct damper *damper)
{
	for (size_t i = 0; i < damper->ruleset->rules.count; i++)
		damper->is_outdated[i] = true;
}

bool damper_has_judged(const struct damper *damper)
{
	for (size_t i = 0; damper->pending && i < damper->ruleset->rules.count; i++)
		if (!damper->standings[i].is_judged)
			return false;
	return true;
}

static void time_spell(usec_t *since, bool is_on, usec_t now)
{
	if (!is_on)
		*since = 0;
	else if (!*since)
		*since = now;
}

static void record(const struct damper *damper, struct standing *standing,
		   const struct verdict *verdict, usec_t now)
{
	/* The first look at a rule, or at an edit of it, is no change of the driver's. */
	bool is_news = standing->is_judged && damper->evaluated;

	if (is_news && standing->verdict.truth == TRUTH_YES && verdict->truth == TRUTH_NO)
		standing->flap_debt = MIN(MAX(standing->flap_debt, now) + damper->hold_down,
					  now + (FREE_FLAPS + 1) * damper->hold_down);
	if (is_news && !outputs_equal(&verdict->outputs, &standing->verdict.outputs)) {
		standing->in_burst = standing->changed_at && now - standing->changed_at < BURST_GAP;
		standing->changed_at = now;
	}
	time_spell(&standing->unknown_since, verdict->truth == TRUTH_UNKNOWN, now);
	time_spell(&standing->doubted_since, verdict->doubts.count, now);
	standing->is_trailing = !outputs_equal(&verdict->outputs, &standing->outputs);
	standing->is_judged = true;

	verdict_clear(&standing->verdict);
	standing->verdict = *verdict;
}

/* The last verdict stands a little longer, since the read will end or turn out late. */
static void postpone(struct standing *standing, struct verdict *verdict)
{
	polls_clear(&standing->verdict.polls);
	standing->verdict.polls = verdict->polls;
	standing->verdict.pending = true;
	verdict->polls = (struct polls){};
	verdict_clear(verdict);
}

static char *latch_name(const struct rule *rule)
{
	return xasprintf(LATCH_WHEN "%s", rule->name);
}

static bool has_applied(const struct damper *damper, const struct rule *rule)
{
	AUTO_FREE char *latch = rule->has_when ? latch_name(rule) : NULL;

	return latch && text_equal(strmap_get(&damper->facts->latches, latch), rule->when_hash);
}

static void latch(struct damper *damper, const struct rule *rule, enum truth applies)
{
	AUTO_FREE char *name = latch_name(rule);

	if (applies == TRUTH_YES)
		strmap_set(&damper->facts->latches, name, rule->when_hash);
	else
		strmap_remove(&damper->facts->latches, name);
}

static void tell_dependents(struct damper *damper, size_t index)
{
	const struct rule *rule = &damper->ruleset->rules.items[index];
	const struct verdict *verdict = &damper->standings[index].verdict;
	AUTO_FREE char *cause = verdict->truth == TRUTH_YES ? NULL : damper_explain(damper, index);

	derived_put_rule(&damper->derived, rule, verdict, cause);
	dependents_mark(&damper->dependents, &damper->derived.changes, damper->is_outdated);
	fact_changes_clear(&damper->derived.changes);
}

static void evaluate_rule(struct damper *damper, size_t index, usec_t now)
{
	const struct rule *rule = &damper->ruleset->rules.items[index];
	const struct scope scope = { damper->facts, &damper->derived };
	struct verdict verdict = rule_evaluate(rule, &scope, has_applied(damper, rule));

	if (rule->has_when)
		latch(damper, rule, verdict.applies);
	if (verdict.pending)
		postpone(&damper->standings[index], &verdict);
	else
		record(damper, &damper->standings[index], &verdict, now);
	if (dependents_exist(&damper->dependents, SET_RULES, rule->name))
		tell_dependents(damper, index);
	damper->is_outdated[index] = false;
}

static bool any_import_is_outdated(const struct damper *damper)
{
	for (size_t i = 0; i < damper->ruleset->rules.count; i++)
		if (damper->is_outdated[i] && damper->ruleset->rules.items[i].format == FORMAT_NFD)
			return true;
	return false;
}

void damper_evaluate(struct damper *damper, usec_t now)
{
	dependents_mark(&damper->dependents, &damper->facts->changes, damper->is_outdated);
	fact_changes_clear(&damper->facts->changes);

	bool redo_matched = dependents_exist(&damper->dependents, SET_MATCHED, NULL) &&
			    any_import_is_outdated(damper);

	if (redo_matched) {
		const struct fact_changes whole = { &(struct set_changes){ SET_MATCHED, true }, 1 };

		derived_restart_matched(&damper->derived);
		dependents_mark(&damper->dependents, &whole, damper->is_outdated);
	}
	damper->pending = 0;
	FOREACH(index, damper->dependents.order) {
		const struct verdict *verdict = &damper->standings[*index].verdict;

		if (damper->is_outdated[*index])
			evaluate_rule(damper, *index, now);
		if (redo_matched)
			derived_add_matched(&damper->derived, &damper->ruleset->rules.items[*index],
					    verdict);
		damper->pending += verdict->pending;
	}
	fact_changes_clear(&damper->derived.changes);
	damper->evaluated = true;
}

static usec_t advance_ready(const struct damper *damper, struct standing *standing, usec_t now)
{
	usec_t due = now;

	if (standing->stance == STANCE_WITHDRAW)
		due = standing->flap_debt - FREE_FLAPS * damper->hold_down;
	else if (standing->stance == STANCE_PUBLISH && !standing->is_trailing)
		return NEVER;
	else if (standing->stance == STANCE_PUBLISH && standing->in_burst)
		due = MIN(standing->changed_at + BURST_GAP, standing->shown_at + BURST_LIMIT);
	if (due > now)
		return due;

	outputs_clear(&standing->outputs);
	outputs_merge(&standing->outputs, &standing->verdict.outputs);
	standing->is_trailing = false;
	standing->stance = STANCE_PUBLISH;
	standing->shown_at = now;
	return NEVER;
}

static usec_t advance_doubts(const struct damper *damper, struct standing *standing, usec_t now)
{
	usec_t lapses = standing->doubted_since + damper->grace;

	standing->keeps_doubted = standing->doubted_since && now < lapses;
	return standing->keeps_doubted ? lapses : NEVER;
}

static usec_t advance(const struct damper *damper, struct standing *standing, usec_t now)
{
	usec_t lapses = standing->unknown_since + damper->grace;

	if (!standing->is_judged)
		return NEVER;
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
		usec_t stance_due = advance(damper, &damper->standings[i], now);
		usec_t doubts_due = advance_doubts(damper, &damper->standings[i], now);

		next = MIN(next, MIN(stance_due, doubts_due));
	}
	return next;
}

void damper_list_polls(const struct damper *damper, struct polls *polls)
{
	for (size_t i = 0; i < damper->ruleset->rules.count; i++)
		FOREACH(poll, damper->standings[i].verdict.polls)
			polls_add(polls, poll);
	polls_sort(polls);
}

static bool reads_matched(const struct rule *rule)
{
	CLEANUP(term_list_clear) struct term_list terms = {};

	rule_list_terms(rule, &terms);
	FOREACH(term, terms)
		if (text_equal((*term)->set, SET_MATCHED))
			return true;
	return false;
}

void review_open(struct review *review, const struct damper *damper, size_t rule)
{
	*review = (struct review){ { damper->facts, &damper->derived, &review->polls } };
	if (!reads_matched(&damper->ruleset->rules.items[rule]))
		return;

	/* The damper's rule.matched has since grown by the rules that come later. */
	review->scope.derived = &review->derived;
	derived_start(&review->derived);
	for (const size_t *earlier = damper->dependents.order.items; *earlier != rule; earlier++)
		derived_add_matched(&review->derived, &damper->ruleset->rules.items[*earlier],
				    &damper->standings[*earlier].verdict);
}

void review_clear(struct review *review)
{
	facts_clear(&review->derived);
	polls_clear(&review->polls);
}

char *damper_explain(const struct damper *damper, size_t rule)
{
	const struct standing *standing = &damper->standings[rule];
	CLEANUP(review_clear) struct review review;

	review_open(&review, damper, rule);
	if (standing->verdict.truth == TRUTH_YES)
		return xstrdup("its driver keeps coming and going, so it is held back");
	return rule_explain(&damper->ruleset->rules.items[rule], &standing->verdict, &review.scope);
}

static bool could_be_true(const struct doubted *doubted, const char *shown)
{
	long long count;

	if (!doubted->is_count)
		return true;
	if (!shown || !text_to_integer(shown, &count) || count < 0)
		return false;
	return (size_t)count >= doubted->least && (size_t)count <= doubted->most;
}

bool standing_keeps(const struct standing *standing, const struct claim *claim, const char *shown)
{
	if (standing->stance != STANCE_PUBLISH || !standing->keeps_doubted)
		return false;
	FOREACH(doubted, standing->verdict.doubts)
		if (doubted->kind == claim->kind && text_equal(doubted->key, claim->key))
			return could_be_true(doubted, shown);
	return false;
}
