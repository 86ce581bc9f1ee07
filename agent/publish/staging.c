#include "publish/staging.h"

#include <inttypes.h>

#include "base/label.h"
#include "rules/configmap.h"

#define DIGEST_MASK 0xffffff

char *rule_digest_text(const struct rule *rule)
{
	return xasprintf("%06" PRIx64, rule->digest & DIGEST_MASK);
}

static bool has_changed(const struct rule *rule, const struct ruleset *ruleset,
			const struct status *before)
{
	const struct rule_status *entry = VECTOR_FIND(before->rules, rule->name);
	AUTO_FREE char *digest = rule_digest_text(rule);

	if (entry && entry->digest)
		return !text_equal(entry->digest, digest);
	return !text_equal(before->hash, ruleset->hash);
}

/* The rule that gave the label before, or else the one that has taken over its key. */
static const struct rule *rule_behind(const struct goal *goal, const struct output_goal *label,
				      const struct status *before)
{
	const struct ruleset *ruleset = goal->damper->ruleset;

	FOREACH(entry, before->rules) {
		const struct rule *giver = tags_have(&entry->labels, label->key)
						   ? ruleset_find(ruleset, entry->name)
						   : NULL;

		if (giver)
			return giver;
	}
	if (label->rule == NO_RULE)
		return NULL;

	const struct rule *claimant = &ruleset->rules.items[label->rule];
	const struct rule_status *entry = VECTOR_FIND(before->rules, claimant->name);
	bool gave_nothing = entry ? entry->state == STATE_NOT_READY
				  : tags_have(&before->unlisted, claimant->name);

	return gave_nothing ? NULL : claimant;
}

static bool has_loss(const struct staging *staging, enum loss_kind kind, const char *rule,
		     const char *key)
{
	FOREACH(loss, staging->losses)
		if (loss->kind == kind && text_equal(loss->rule, rule) &&
		    text_equal(loss->key, key))
			return true;
	return false;
}

static struct loss *add_loss(struct staging *staging, enum loss_kind kind, const struct rule *rule,
			     const struct status *before)
{
	const struct rule_status *entry = VECTOR_FIND(before->rules, rule->name);
	struct loss *loss = VECTOR_PUSH(staging->losses);

	*loss = (struct loss){ .kind = kind,
			       .rule = xstrdup(rule->name),
			       .digest = rule_digest_text(rule) };
	if (entry && !text_equal(entry->digest, loss->digest))
		loss->was = xstrdup(entry->digest);
	return loss;
}

static void stake_labels(struct staging *staging, const struct goal *goal,
			 const struct status *before)
{
	FOREACH(label, goal->outputs[OUTPUT_LABEL]) {
		const char *shown = node_value(goal->node, OUTPUT_LABEL, label->key);
		bool stays = label->intent == INTENT_SET && text_equal(label->value, shown);

		if (!shown || !label->listed || stays || text_ends_with(label->key, SUFFIX_MANAGED))
			continue;

		const struct rule *rule = rule_behind(goal, label, before);

		if (!rule || !has_changed(rule, goal->damper->ruleset, before) ||
		    has_loss(staging, LOSS_LABEL, rule->name, label->key))
			continue;

		struct loss *loss = add_loss(staging, LOSS_LABEL, rule, before);
		bool follows_driver = text_ends_with(label->key, SUFFIX_VERSION) ||
				      text_ends_with(label->key, SUFFIX_COUNT);

		loss->key = xstrdup(label->key);
		loss->value = follows_driver ? NULL : xstrdup(shown);
	}
}

static void stake_admission(struct staging *staging, const struct goal *goal,
			    const struct status *before)
{
	const struct ruleset *ruleset = goal->damper->ruleset;
	bool had_agent = before->hash || node_annotation(goal->node, ANNOTATION_OWNED);

	if (!had_agent || text_equal(goal->node->condition.status, "False"))
		return;
	FOREACH(rule, ruleset->rules) {
		const struct rule_status *entry = VECTOR_FIND(before->rules, rule->name);
		bool is_new_demand =
			has_changed(rule, ruleset, before) || (entry && !entry->required);

		if (rule->required && is_new_demand &&
		    !has_loss(staging, LOSS_ADMISSION, rule->name, NULL))
			add_loss(staging, LOSS_ADMISSION, rule, before);
	}
}

static void take_stakes(struct staging *staging, const struct goal *goal)
{
	CLEANUP(status_clear) struct status before;

	status_parse(node_annotation(goal->node, ANNOTATION_STATUS), &before);
	FOREACH(loss, before.losses)
		loss_copy(VECTOR_PUSH(staging->losses), loss);
	stake_labels(staging, goal, &before);
	stake_admission(staging, goal, &before);
}

static bool is_accepted(const struct staging *staging, const struct loss *loss)
{
	AUTO_FREE char *change = xasprintf("%s@%s", loss->rule, loss->digest);

	return strv_contains(staging->accepted, loss->rule) ||
	       strv_contains(staging->accepted, change);
}

static bool is_made_good(const struct loss *loss, const struct goal *goal, size_t rule)
{
	const struct output_goal *label;

	switch (loss->kind) {
	case LOSS_LABEL:
		label = VECTOR_FIND(goal->outputs[OUTPUT_LABEL], loss->key);
		return label && label->intent == INTENT_SET &&
		       (!loss->value || text_equal(loss->value, label->value));
	case LOSS_ADMISSION:
		return !goal->settings.taint || !goal_requires(goal, rule) ||
		       goal_rule_state(goal, rule) == STATE_READY;
	}
	return false;
}

/* Also brings the loss's digest up to date, since it may have been inherited. */
static bool still_stands(const struct staging *staging, struct loss *loss, const struct goal *goal)
{
	const struct ruleset *ruleset = goal->damper->ruleset;
	const struct rule *rule = ruleset_find(ruleset, loss->rule);

	if (!rule) {
		/* It was deleted, unless it is in a file that cannot be read. */
		FOREACH(broken, ruleset->broken)
			if (!broken->is_secondary)
				return true;
		return false;
	}

	size_t index = (size_t)(rule - ruleset->rules.items);

	text_assign(&loss->digest, rule_digest_text(rule));
	if (configmap_has_file(rule->file) || goal->roles[index] == ROLE_SKIPPED)
		return false;
	if (text_equal(loss->digest, loss->was) || is_accepted(staging, loss))
		return false;
	return !is_made_good(loss, goal, index);
}

void staging_update(struct staging *staging, const struct goal *goal)
{
	struct losses standing = {};

	if (!staging->has_seen_node)
		take_stakes(staging, goal);
	staging->has_seen_node = true;

	FOREACH(loss, staging->losses)
		if (still_stands(staging, loss, goal))
			loss_copy(VECTOR_PUSH(standing), loss);
	losses_clear(&staging->losses);
	staging->losses = standing;
}

void staging_clear(struct staging *staging)
{
	losses_clear(&staging->losses);
	staging->has_seen_node = false;
}
