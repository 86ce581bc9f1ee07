/*
 * Rules' standings and a Node in, what the Node should look like out. It is built in three steps:
 * which rules have a say here (roles.h), who wins each key (bids.h), and the condition with its
 * taint (readiness.h). A goal borrows from the damper and the Node: build it, use it, clear it.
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

/* Where several rules bid for a key, the later of these is the stronger. */
enum intent {
	INTENT_REMOVE,
	INTENT_HOLD,	/* leave it as it is */
	INTENT_RELEASE, /* leave it, and stop owning it */
	INTENT_SET,
};

/* What an intent follows from. */
enum ground {
	GROUND_RULE,
	GROUND_SKIP_MARK, /* the label NAME.managed */
	GROUND_NO_RULE,
	GROUND_BROKEN_FILE,
	GROUND_TURNED_OFF, /* --publish does not name its kind */
	GROUND_READINESS,  /* the taint that goes with the condition */
	GROUND_FORMER_TAINT,
};

struct output_goal {
	const char *key;
	enum intent intent;
	const char *value; /* with INTENT_SET */
	enum ground ground;
	size_t rule;	  /* or NO_RULE */
	const char *file; /* with GROUND_BROKEN_FILE */
	bool listed;	  /* the Node lists it as ours */
};

/* The strings are borrowed. Zeroed settings publish labels and the condition alone. */
struct goal_settings {
	bool taint;
	const char *taint_key;		   /* NULL for TAINT_KEY */
	bool publishes[OUTPUT_KIND_COUNT]; /* labels are published whatever this says */
	usec_t heartbeat;

	/* Everything goes but the outputs of skipped rules. */
	bool pruning;
	/* From before pruning began: its NAME.managed marks show skips even once they have gone. */
	const struct strmap *first_labels;

	usec_t now;
	const char *boot_id;
	const struct strmap *latches; /* NULL to leave those that the Node has */
};

struct goal {
	const struct damper *damper;
	const struct node *node; /* or NULL */
	struct goal_settings settings;

	enum role *roles; /* one for each rule */
	/* Sorted by key: what a rule publishes, and whatever else on the Node is ours. */
	VECTOR(struct output_goal) outputs[OUTPUT_KIND_COUNT];
	size_t over_budget[OUTPUT_KIND_COUNT]; /* how many are left out for lack of room */
	struct strv readiness_keys;	       /* of the taints that are ours to lift */
	struct condition condition;
	char *status; /* for driverlabel/status, which the caller may set; NULL to leave it alone */
	usec_t expires; /* when time alone will change the goal, or NEVER */

	struct strv texts; /* keys that nothing else owns */
};

/* With no node, selectors are taken to match, and every claimed key is listed. The settings may be
 * NULL. */
struct goal goal_build(const struct damper *damper, const struct node *node,
		       const struct goal_settings *settings);

enum rule_state goal_rule_state(const struct goal *goal, size_t rule);
/* Whether the rule is required, and may concern this Node. */
bool goal_requires(const struct goal *goal, size_t rule);
bool goal_is_over_budget(const struct goal *goal);

/* Why the output is set or removed. The caller frees both. */
char *goal_explain(const struct goal *goal, const struct output_goal *output);
char *goal_explain_condition(const struct goal *goal);

void goal_clear(struct goal *goal);
