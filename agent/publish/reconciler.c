#include "publish/reconciler.h"

#include "base/backoff.h"

#define FIRST_RETRY (250 * MSEC)

/* On a Node that changes faster than we can read and write it, labels go in without a version. */
#define CONFLICTS_BEFORE_FORCE 2
#define CONFLICTS_BEFORE_BACKOFF 4

/* A condition whose message changes, and whose status does not, is rewritten at most this often. */
#define REWORD_INTERVAL (10 * SEC)

static usec_t change_due(const struct reconciler *reconciler, const struct change *change)
{
	usec_t due = retries_due(&reconciler->retries, retries_find(&reconciler->retries, change));

	if (change->target == TARGET_CONDITION && text_equal(change->old, change->value) &&
	    reconciler->condition_sent_at)
		return MAX(due, reconciler->condition_sent_at + REWORD_INTERVAL);
	return due;
}

/* Removals first, then what was never refused, then what has waited longest. */
static bool goes_before(const struct retries *retries, const struct change *a,
			const struct change *b)
{
	const struct attempt *x = retries_find(retries, a), *y = retries_find(retries, b);
	bool x_refused = x->state == ATTEMPT_REFUSED, y_refused = y->state == ATTEMPT_REFUSED;

	if (x_refused || y_refused)
		return x_refused == y_refused ? x->not_before < y->not_before : y_refused;
	if (change_is_removal(a) != change_is_removal(b))
		return change_is_removal(a);
	if (a->target != b->target)
		return a->target < b->target;
	return !x->batch_limit && y->batch_limit;
}

static bool is_new_removal(const struct reconciler *reconciler, const struct change *change)
{
	return change_is_removal(change) &&
	       retries_find(&reconciler->retries, change)->state == ATTEMPT_FRESH;
}

static struct change *choose_first(const struct reconciler *reconciler,
				   const struct changes *changes, bool urgent_only, usec_t now,
				   usec_t *wake)
{
	struct change *first = NULL;

	FOREACH(change, *changes) {
		usec_t due = change_due(reconciler, change);

		if (urgent_only && !is_new_removal(reconciler, change))
			continue;
		if (due > now)
			*wake = MIN(*wake, due);
		else if (!first || goes_before(&reconciler->retries, change, first))
			first = change;
	}
	return first;
}

/* Moves the first change, and the labels that may share its write, into the patch. */
static void fill_patch(struct reconciler *reconciler, const struct goal *goal,
		       struct changes *changes, const struct change *first, bool urgent_only,
		       usec_t now)
{
	size_t limit = retries_find(&reconciler->retries, first)->batch_limit;
	bool labels = first->target == TARGET_LABEL, removal = change_is_removal(first);
	bool one_kind = limit || urgent_only;
	size_t room = limit ? limit - 1 : SIZE_MAX;

	FOREACH(change, *changes) {
		const struct attempt *attempt = retries_find(&reconciler->retries, change);
		bool joins = labels && room && change->target == TARGET_LABEL &&
			     attempt->state != ATTEMPT_REFUSED &&
			     change_due(reconciler, change) <= now &&
			     !attempt->batch_limit == !limit &&
			     (!one_kind || change_is_removal(change) == removal);

		if (change != first && !joins)
			continue;
		room -= change != first;
		patch_add(&reconciler->patch, change, goal);
	}
	patch_finish(&reconciler->patch, goal, reconciler->node, !(one_kind && removal));
	reconciler->patch.unconditional = labels && reconciler->conflicts >= CONFLICTS_BEFORE_FORCE;
}

static bool heartbeat_is_due(const struct reconciler *reconciler, const struct goal *goal,
			     usec_t now, usec_t *wake)
{
	usec_t due = reconciler->condition_sent_at
			     ? reconciler->condition_sent_at + reconciler->heartbeat
			     : now;

	if (!reconciler->heartbeat || !goal->condition.status ||
	    !condition_equal(&goal->condition, &reconciler->node->condition))
		return false;
	if (due > now)
		*wake = MIN(*wake, due);
	return due <= now;
}

static void take_stock(struct reconciler *reconciler, const struct changes *changes, usec_t now)
{
	retries_update(&reconciler->retries, changes, reconciler->node, now);
	reconciler->matches = !changes->count;
	reconciler->blocked = changes->count;
	FOREACH(change, *changes)
		reconciler->blocked &=
			retries_find(&reconciler->retries, change)->state == ATTEMPT_REFUSED;
}

static bool prepare_write(struct reconciler *reconciler, const struct goal *goal, usec_t now,
			  usec_t *wake)
{
	CLEANUP(changes_clear) struct changes changes = changes_find(goal, reconciler->node);
	/* A label that has just lost its driver does not wait behind someone else's failure. */
	bool urgent_only = reconciler->stale || now < reconciler->not_before;

	take_stock(reconciler, &changes, now);
	if (now < reconciler->throttled_until)
		return false;

	const struct change *first = choose_first(reconciler, &changes, urgent_only, now, wake);

	if (!first && (urgent_only || !heartbeat_is_due(reconciler, goal, now, wake)))
		return false;

	patch_clear(&reconciler->patch);
	reconciler->patch_in_doubt = false;
	if (first) {
		fill_patch(reconciler, goal, &changes, first, urgent_only, now);
	} else {
		struct change beat = change_of_condition(goal, reconciler->node);

		patch_add(&reconciler->patch, &beat, goal);
		patch_finish(&reconciler->patch, goal, reconciler->node, false);
	}
	retries_sent(&reconciler->retries, &reconciler->patch, now);
	if (patch_target(&reconciler->patch) == TARGET_CONDITION)
		reconciler->condition_sent_at = now;
	return true;
}

enum step reconciler_next(struct reconciler *reconciler, const struct goal *goal, usec_t now,
			  usec_t *wake)
{
	usec_t resume = MAX(reconciler->not_before, reconciler->throttled_until);

	*wake = NEVER;
	if (reconciler->in_flight != STEP_WAIT)
		return STEP_WAIT;

	if (reconciler->node && prepare_write(reconciler, goal, now, wake))
		reconciler->in_flight = STEP_WRITE;
	else if (now < resume)
		*wake = resume;
	else if (!reconciler->node || reconciler->stale)
		reconciler->in_flight = STEP_READ;
	else
		reconciler->failures = reconciler->conflicts = 0;

	reconciler->sent_at = now;
	reconciler->sent_version = reconciler->version;
	return reconciler->in_flight;
}

static void replace_node(struct reconciler *reconciler, struct node *node)
{
	/* What happened to an earlier Node of this name says nothing about this one. */
	if (!node || !reconciler->node || !text_equal(node->uid, reconciler->node->uid))
		retries_clear(&reconciler->retries);
	node_free(reconciler->node);
	reconciler->node = node;
}

void reconciler_observe(struct reconciler *reconciler, struct node *node, bool deleted)
{
	CLEANUP(node_freep) struct node *event = node;

	/* A watch can trail our own reads and writes. After a 404, it may know better, though. */
	if (event->version < reconciler->version ||
	    (event->version == reconciler->version && reconciler->node))
		return;

	if (!reconciler->node && !deleted) {
		reconciler->stale = false;
		if (event->version > reconciler->version)
			reconciler->not_before = 0;
	}
	reconciler->version = event->version;
	replace_node(reconciler, deleted ? NULL : TAKE(event));
}

static const struct patch *succeeded(struct reconciler *reconciler, struct node *node, bool wrote,
				     usec_t now)
{
	bool settles_patch = wrote || reconciler->patch_in_doubt;

	if (settles_patch)
		patch_verify(&reconciler->patch, node);
	if (wrote) {
		retries_answered(&reconciler->retries, &reconciler->patch, now);
		reconciler->failures = reconciler->conflicts = 0;
		reconciler->not_before = 0;
	}
	reconciler->patch_in_doubt = false;
	reconciler->stale = false;

	/*
	 * The watch may have shown something newer meanwhile. If it has not, the reply is the truth
	 * even when its version is older, as it is after etcd was restored from a backup.
	 */
	if (reconciler->version == reconciler->sent_version ||
	    node->version >= reconciler->version) {
		reconciler->version = node->version;
		replace_node(reconciler, node);
	} else {
		node_free(node);
	}
	return settles_patch ? &reconciler->patch : NULL;
}

static void back_off(struct reconciler *reconciler)
{
	/* Counted from the request's start, so that a time-out is not followed by a second wait. */
	reconciler->not_before =
		reconciler->sent_at + backoff_delay(&reconciler->retries.seed, FIRST_RETRY,
						    reconciler->failures++, BACKOFF_CAP);
}

/* It may be with our own write: libcurl sends a request again if a kept connection just closes. */
static const struct patch *conflicted(struct reconciler *reconciler, bool overtaken)
{
	if (++reconciler->conflicts > CONFLICTS_BEFORE_BACKOFF)
		back_off(reconciler);
	if (!overtaken || !reconciler->node) {
		reconciler->stale = reconciler->patch_in_doubt = true;
		return NULL;
	}
	patch_verify(&reconciler->patch, reconciler->node);
	return &reconciler->patch;
}

const struct patch *reconciler_done(struct reconciler *reconciler, struct reply reply, usec_t now)
{
	bool wrote = reconciler->in_flight == STEP_WRITE;
	bool overtaken = reconciler->version != reconciler->sent_version;

	reconciler->in_flight = STEP_WAIT;
	if (reply.kind == REPLY_OK)
		return succeeded(reconciler, reply.node, wrote, now);

	if (reply.kind == REPLY_NOT_FOUND) {
		if (overtaken && reconciler->node) {
			reconciler->stale = true;
			return NULL;
		}
		replace_node(reconciler, NULL);
		back_off(reconciler);
	} else if (wrote && reply.kind == REPLY_CONFLICT) {
		return conflicted(reconciler, overtaken);
	} else if (wrote && reply.kind == REPLY_REFUSED) {
		retries_refused(&reconciler->retries, &reconciler->patch, now);
	} else {
		if (wrote)
			retries_failed(&reconciler->retries, &reconciler->patch);
		reconciler->patch_in_doubt |= wrote;
		reconciler->stale = true;
		back_off(reconciler);
	}

	if (reply.retry_after) {
		usec_t delay = MIN(reply.retry_after, RETRY_AFTER_CAP);

		reconciler->throttled_until =
			now + jitter(&reconciler->retries.seed, delay, delay + delay / 4);
	}
	return NULL;
}

bool reconciler_in_sync(const struct reconciler *reconciler)
{
	return reconciler->node && !reconciler->stale && reconciler->matches;
}

void reconciler_clear(struct reconciler *reconciler)
{
	replace_node(reconciler, NULL);
	patch_clear(&reconciler->patch);
}
