/*
 * Verdicts over time: what each rule may show on the Node now. This is where a failed read gets
 * its grace period, a flapping driver is held back, and a burst of devices becomes one change.
 * The damper borrows the ruleset and the facts. Of the facts it writes only changes and latches.
 */
#pragma once

#include "base/duration.h"
#include "decide/dependents.h"
#include "decide/verdict.h"

enum stance {
	STANCE_HOLD, /* leave its outputs as they are */
	STANCE_PUBLISH,
	STANCE_WITHDRAW,
};

struct standing {
	struct verdict verdict; /* while the next one is pending, this is still the last */
	bool is_judged;		/* false until there is a first one */
	enum stance stance;
	struct outputs outputs; /* what it publishes, which can trail the verdict's */
	bool is_trailing;
	usec_t unknown_since;
	usec_t doubted_since; /* since when the verdict has had doubts about values */
	bool keeps_doubted;   /* they are still within their grace period */
	usec_t flap_debt;     /* each departure pushes this time further ahead */
	usec_t changed_at;    /* when the verdict's outputs last changed */
	usec_t shown_at;      /* when `outputs` last caught up with them */
	bool in_burst;
};

struct damper {
	usec_t grace;
	usec_t hold_down;
	struct facts *facts;
	const struct ruleset *ruleset;
	struct standing *standings; /* one for each rule */
	size_t pending;		    /* how many verdicts are waiting for a read */

	struct dependents dependents;
	bool *is_outdated; /* one for each rule */
	struct facts derived;
	bool evaluated;
};

/* A rule keeps its history by name, so the previous ruleset must still be alive. */
void damper_set_rules(struct damper *damper, const struct ruleset *ruleset);

/* Evaluates the rules that the changes of the facts concern, and clears those changes. */
void damper_evaluate(struct damper *damper, usec_t now);
/* Has the next evaluation take in every rule. */
void damper_outdate_all(struct damper *damper);

/* Whether no rule is waiting for its first verdict. */
bool damper_has_judged(const struct damper *damper);

/* Turns verdicts into stances. Returns when time alone will next change one, or NEVER. */
usec_t damper_advance(struct damper *damper, usec_t now);

/* Adds, sorted, all that could change a verdict with no event to say so. */
void damper_list_polls(const struct damper *damper, struct polls *polls);

/* What a rule was evaluated against, for explaining it. It must not move once it is open. */
struct review {
	struct scope scope;
	struct facts derived;
	struct polls polls;
};

void review_open(struct review *review, const struct damper *damper, size_t rule);
void review_clear(struct review *review);

/* Why the rule does not publish. The caller frees it. */
char *damper_explain(const struct damper *damper, size_t rule);

/*
 * Whether a failed read calls for leaving this output as the Node has it, though the rule
 * publishes and may have a value for it. `shown` is the Node's value, or NULL.
 */
bool standing_keeps(const struct standing *standing, const struct claim *claim, const char *shown);

void damper_clear(struct damper *damper);
