/*
 * Rules' standings and a Node in, what the Node should look like out. This is where ownership,
 * skips and selectors are decided. A goal borrows from the damper: build it, use it, clear it.
 */
#pragma once

#include "decide/damping.h"
#include "decide/node.h"

#define NO_RULE SIZE_MAX

enum rule_state {
	STATE_READY,
	STATE_NOT_READY,
	STATE_UNKNOWN,
	STATE_SKIPPED,
	STATE_COUNT,
};

extern const char *const rule_state_names[STATE_COUNT];

enum rule_state rule_state_of(enum truth truth);

/* Whether a rule has a say on this Node. */
enum role {
	ROLE_ACTIVE,
	ROLE_UNSELECTED,
	ROLE_SKIPPED,
};

/* When several rules claim a key, the later of these wins. */
enum intent {
	INTENT_REMOVE,
	INTENT_HOLD,	/* leave it as it is */
	INTENT_RELEASE, /* leave it, and stop owning it */
	INTENT_SET,
};

struct label_goal {
	const char *key;
	enum intent intent;
	const char *value;
	size_t rule;
	bool listed; /* in the Node's annotation */
};

struct goal {
	const struct damper *damper;
	bool pruning;
	enum role *roles;		  /* one for each rule */
	VECTOR(struct label_goal) labels; /* every owned key, sorted */
	struct strv listed;
	enum intent taint;
	struct condition condition;
};

/* With no node, selectors are taken to match. */
struct goal goal_build(const struct damper *damper, const struct node *node, bool taint);

/*
 * Everything goes but the labels of skipped rules. `first_labels` are the Node's labels before
 * pruning began: their NAME.managed marks show skips even after the marks have been removed.
 */
struct goal goal_build_prune(const struct damper *damper, const struct node *node,
			     const struct strmap *first_labels);

enum rule_state goal_rule_state(const struct goal *goal, size_t rule);

/* Why the label is set or removed. The caller frees it. */
char *goal_explain(const struct goal *goal, const struct label_goal *label);

void goal_clear(struct goal *goal);
