#include "decide/bids.h"

#include "base/label.h"

struct bid {
	struct output_goal wish;
	size_t rank;	  /* the lowest goes first */
	bool is_decisive; /* no bid of a later rank can beat it */
};

/* All bids for the outputs of one kind. */
struct auction {
	struct goal *goal;
	const struct ruleset *ruleset;
	enum output_kind kind;
	struct strmap listed; /* the keys that the Node lists as ours */
	VECTOR(struct bid) bids;
};

static const char *shown_value(const struct auction *auction, const char *key)
{
	const struct node *node = auction->goal->node;

	return node ? node_value(node, auction->kind, key) : NULL;
}

/* The first native rule wins, and then, as in Node Feature Discovery, the last imported one. */
static size_t rank_of(const struct ruleset *ruleset, size_t rule)
{
	if (rule == NO_RULE)
		return SIZE_MAX;
	switch (ruleset->rules.items[rule].format) {
	case FORMAT_NFD:
		return 2 * ruleset->rules.count - rule;
	case FORMAT_NATIVE:
		break;
	}
	return rule;
}

static struct bid *place(struct auction *auction, struct output_goal wish)
{
	struct bid *bid = VECTOR_PUSH(auction->bids);

	*bid = (struct bid){ wish, rank_of(auction->ruleset, wish.rule),
			     wish.intent == INTENT_SET };
	return bid;
}

static void bid_for_published(struct auction *auction, size_t rule)
{
	const struct standing *standing = &auction->goal->damper->standings[rule];

	if (standing->stance != STANCE_PUBLISH || auction->goal->roles[rule] != ROLE_ACTIVE ||
	    auction->ruleset->rules.items[rule].dry_run)
		return;
	FOREACH(output, standing->outputs) {
		const struct claim claim = { .key = output->key, .kind = output->kind };
		const char *shown = shown_value(auction, output->key);

		if (output->kind == auction->kind && !standing_keeps(standing, &claim, shown))
			place(auction, (struct output_goal){ output->key, INTENT_SET, output->value,
							     GROUND_RULE, rule });
	}
}

static void bid_for_skip_mark(struct auction *auction, size_t index)
{
	const struct rule *rule = &auction->ruleset->rules.items[index];

	if (auction->goal->roles[index] != ROLE_SKIPPED || rule->format != FORMAT_NATIVE)
		return;

	AUTO_FREE char *key = label_key_for(rule->name, SUFFIX_MANAGED);
	const struct claim *mark = bids_find_claim(auction->ruleset, auction->kind, key, index);

	if (mark && !rule->dry_run)
		place(auction, (struct output_goal){ mark->key, INTENT_SET, mark->value,
						     GROUND_SKIP_MARK, index });
}

/* Whether the value on the Node is one that the claim's rule could have given. */
static bool could_be_shown(const struct auction *auction, const struct claim *claim)
{
	const char *shown = shown_value(auction, claim->key);

	return shown && output_values_equal(auction->kind, shown, text_or(claim->value, shown));
}

static enum intent intent_of_skipped(const struct auction *auction, const struct claim *claim)
{
	bool is_ours = strmap_has(&auction->listed, claim->key);

	/* A rule that we cannot evaluate does not keep another rule's value past its driver. */
	if (auction->ruleset->rules.items[claim->rule].unsupported && is_ours &&
	    !could_be_shown(auction, claim))
		return INTENT_REMOVE;
	return INTENT_RELEASE;
}

/* What a rule wants for a key that it could publish. If it does, that is a bid of its own. */
static enum intent intent_of_claim(const struct auction *auction, const struct claim *claim)
{
	const struct goal *goal = auction->goal;
	const struct standing *standing = &goal->damper->standings[claim->rule];

	if (claim->marks_skip)
		return INTENT_REMOVE;
	if (goal->roles[claim->rule] == ROLE_SKIPPED)
		return intent_of_skipped(auction, claim);
	if (goal->roles[claim->rule] == ROLE_UNSELECTED || goal->settings.pruning)
		return INTENT_REMOVE;
	if (standing->stance == STANCE_HOLD ||
	    standing_keeps(standing, claim, shown_value(auction, claim->key)))
		return INTENT_HOLD;
	return INTENT_REMOVE;
}

static void bid_for_claim(struct auction *auction, const struct claim *claim, enum intent intent)
{
	if (auction->ruleset->rules.items[claim->rule].dry_run)
		return;

	enum ground ground = claim->marks_skip ? GROUND_SKIP_MARK : GROUND_RULE;
	struct bid *bid = place(
		auction, (struct output_goal){ claim->key, intent, NULL, ground, claim->rule });

	/* A failed read of the winning rule must not hand the key to the runner-up. */
	bid->is_decisive = intent == INTENT_HOLD && could_be_shown(auction, claim);
}

static void bid_for_claims_on(struct auction *auction, const char *key)
{
	const struct claims *claims = &auction->ruleset->claims;

	for (size_t i = VECTOR_SEEK(*claims, key, compare_name_to_item);
	     i < claims->count && text_equal(claims->items[i].key, key); i++) {
		const struct claim *claim = &claims->items[i];

		if (claim->kind == auction->kind)
			bid_for_claim(auction, claim, intent_of_claim(auction, claim));
	}
}

/* A template's keys are in no claim. Only the Node remembers which rule made one. */
static void bid_for_remembered(struct auction *auction, const struct owned_output *owned)
{
	const struct rule *rule = owned->rule ? ruleset_find(auction->ruleset, owned->rule) : NULL;

	if (!rule || !strmap_has(&auction->listed, owned->key))
		return;

	const struct claim claim = { .key = owned->key,
				     .kind = auction->kind,
				     .rule = (size_t)(rule - auction->ruleset->rules.items) };
	enum intent intent = intent_of_claim(auction, &claim);

	/* Once released, it could not be found again when the skip is lifted. */
	if (intent == INTENT_RELEASE && !auction->goal->settings.pruning)
		intent = INTENT_HOLD;
	bid_for_claim(auction, &claim, intent);
}

static void collect_bids_of_rules(struct auction *auction)
{
	const struct goal *goal = auction->goal;

	for (size_t i = 0; i < auction->ruleset->rules.count && !goal->settings.pruning; i++) {
		bid_for_published(auction, i);
		bid_for_skip_mark(auction, i);
	}
	if (!goal->node) {
		FOREACH(claim, auction->ruleset->claims)
			if (claim->kind == auction->kind)
				bid_for_claim(auction, claim, intent_of_claim(auction, claim));
		return;
	}
	FOREACH(shown, goal->node->values[auction->kind])
		bid_for_claims_on(auction, shown->key);
	FOREACH(listed, auction->listed)
		if (!shown_value(auction, listed->key))
			bid_for_claims_on(auction, listed->key);
	FOREACH(owned, goal->node->state.outputs[auction->kind])
		bid_for_remembered(auction, owned);
}

/* Anyone who may annotate the Node can add to these lists, so they are checked like a rule. */
static void find_listed(struct auction *auction, const struct node *node)
{
	CLEANUP(strv_clear) struct strv keys = {};

	if (auction->kind == OUTPUT_LABEL)
		strv_split(&keys, node_annotation(node, ANNOTATION_OWNED), ",");
	else
		FOREACH(owned, node->state.outputs[auction->kind])
			strv_add(&keys, owned->key);

	FOREACH(key, keys)
		if (output_types[auction->kind]->key_is_valid(*key))
			strmap_set(&auction->listed, *key, NULL);
}

/* The last resort of each listed key. The goal keeps the text of the key alive. */
static void bid_for_listed(struct auction *auction, enum ground ground)
{
	FOREACH(listed, auction->listed) {
		char *key = xstrdup(listed->key);

		strv_take(&auction->goal->texts, key);
		place(auction, (struct output_goal){ key, INTENT_REMOVE, NULL, ground, NO_RULE });
	}
}

static int compare_bids(const void *a, const void *b)
{
	const struct bid *x = a, *y = b;
	int order = strcmp(x->wish.key, y->wish.key);

	if (order)
		return order;
	if (x->rank != y->rank)
		return x->rank < y->rank ? -1 : 1;
	return (int)y->wish.intent - (int)x->wish.intent;
}

/* For each key: the first decisive bid, or else the strongest. */
static void award_keys(struct auction *auction)
{
	struct output_goal *winner = NULL;
	bool is_decided = false;

	VECTOR_SORT(auction->bids, compare_bids);
	FOREACH(bid, auction->bids) {
		bool is_first = !winner || !text_equal(winner->key, bid->wish.key);

		if (is_first)
			winner = VECTOR_PUSH(auction->goal->outputs[auction->kind]);
		else if (is_decided || (!bid->is_decisive && bid->wish.intent <= winner->intent))
			continue;
		*winner = bid->wish;
		winner->listed = strmap_has(&auction->listed, winner->key);
		is_decided = bid->is_decisive;
	}
}

void bids_settle(struct goal *goal, enum output_kind kind)
{
	struct auction auction = { goal, goal->damper->ruleset, kind };
	bool is_published = goal->settings.publishes[kind];

	if (goal->node)
		find_listed(&auction, goal->node);
	if (is_published || (goal->settings.pruning && auction.listed.count))
		collect_bids_of_rules(&auction);
	bid_for_listed(&auction, is_published ? GROUND_NO_RULE : GROUND_TURNED_OFF);
	award_keys(&auction);
	free(auction.bids.items);
	strmap_clear(&auction.listed);
}

const struct claim *bids_find_claim(const struct ruleset *ruleset, enum output_kind kind,
				    const char *key, size_t rule)
{
	const struct claims *claims = &ruleset->claims;

	for (size_t i = VECTOR_SEEK(*claims, key, compare_name_to_item);
	     i < claims->count && text_equal(claims->items[i].key, key); i++)
		if (claims->items[i].kind == kind && claims->items[i].rule == rule)
			return &claims->items[i];
	return NULL;
}
