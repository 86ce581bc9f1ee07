/*
 * Staged readiness: a new agent is not ready while a rule that changed with it costs the Node
 * something, so that a rollout stops before the change reaches every node.
 *
 * At its first sight of the Node, the agent compares each rule with the digest that its predecessor
 * left in the status annotation. What the Node has from a changed rule is then at stake until that
 * rule gives it again. After that, a loss is the driver's doing, and stops nothing. Losses are
 * written to the annotation too, so that replacing the pod does not forget them. It does no I/O.
 */
#pragma once

#include "publish/status.h"

/* Start it zeroed, but for the setting, which is borrowed. */
struct staging {
	const struct strv *accepted; /* each is RULE or RULE@DIGEST */

	bool has_seen_node;
	struct losses losses;
};

/* Call it for each decision, once the goal has a Node. */
void staging_update(struct staging *staging, const struct goal *goal);
void staging_clear(struct staging *staging);

/* The caller frees it. */
char *rule_digest_text(const struct rule *rule);
