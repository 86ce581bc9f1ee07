/*
 * Verdicts over time: what each rule may show on the Node now. This is where a failed probe gets
 * its grace period, a flapping driver is held back, and a burst of devices becomes one change.
 * The damper borrows the ruleset and the facts.
 */
#pragma once

#include "base/duration.h"
#include "decide/verdict.h"

enum stance {
	STANCE_HOLD, /* leave its labels as they are */
	STANCE_PUBLISH,
	STANCE_WITHDRAW,
};

struct standing {
	struct verdict verdict;
	enum stance stance;
	struct strmap labels; /* what it publishes, which can trail the verdict's */
	struct outputs outputs;
	usec_t unknown_since;
	usec_t flap_debt;  /* each departure pushes this time further ahead */
	usec_t changed_at; /* when the verdict's labels last changed */
	usec_t shown_at;   /* when `labels` last caught up with them */
	bool in_burst;
};

struct damper {
	usec_t grace;
	usec_t hold_down;
	const struct facts *facts;
	const struct ruleset *ruleset;
	struct standing *standings; /* one for each rule */
	bool evaluated;
};

/* A rule keeps its history by name, so the previous ruleset must still be alive. */
void damper_set_rules(struct damper *damper, const struct ruleset *ruleset);

/* Evaluates the rules that use these kinds of fact. Returns the kinds that need polling. */
unsigned damper_evaluate_kinds(struct damper *damper, unsigned changed, usec_t now);

/* Evaluates the rules whose facts have changed. */
void damper_evaluate(struct damper *damper, usec_t now);

/* Turns verdicts into stances. Returns when time alone will next change one, or NEVER. */
usec_t damper_advance(struct damper *damper, usec_t now);

/* The scope that the rule was evaluated in. The caller clears it. */
struct scope damper_scope(const struct damper *damper, size_t rule);

/* Why the rule does not publish. The caller frees it. */
char *damper_explain(const struct damper *damper, size_t rule);

/* Whether a failed read calls for leaving this value on the Node, though the rule publishes. */
bool standing_keeps(const struct standing *standing, const struct claim *claim, const char *shown);

void damper_clear(struct damper *damper);
