/* Whether a whole rule holds, and the outputs that follow. A verdict owns all that it holds. */
#pragma once

#include "decide/clause.h"

/* An output of a rule that holds, whose value a failed read leaves open. */
struct doubted {
	char *key;
	enum output_kind kind;
	bool is_count; /* then the true value is between these two */
	size_t least, most;
};

struct verdict {
	enum truth truth;
	enum truth applies; /* whether its `when` holds, or has held since boot */
	bool pending;	    /* a read that is under way could still change it */
	struct polls polls; /* what could change it with no event to say so */

	char *failure; /* why it gives nothing although its checks hold, or NULL */

	/* The rest is empty unless it holds. */
	struct outputs outputs;
	struct strmap vars; /* for rule.matched */
	char *version;	    /* of its first module, or NULL */
	VECTOR(struct doubted) doubts;
	struct strv notes; /* why an output is left out */
};

/* `has_applied` says that the rule's `when` has already held. The given polls are not used. */
struct verdict rule_evaluate(const struct rule *rule, const struct scope *given, bool has_applied);

/* The copy has no polls, which borrow from the rule, and so it can outlive the rule. */
struct verdict verdict_copy(const struct verdict *verdict);
void verdict_clear(struct verdict *verdict);
