#include "publish/reconciler.h"

#include "base/backoff.h"
#include "publish/plan.h"

#define FIRST_RETRY (250 * MSEC)

/* On a Node that changes faster than we can read and write it, writes go in without a version. */
#define CONFLICTS_BEFORE_FORCE 2
#define CONFLICTS_BEFORE_BACKOFF 4

/* A condition whose message changes, and whose status does not, is rewritten at most this often. */
#define REWORD_INTERVAL (10 * SEC)

/* Whether the condition should be written only to show that the agent is alive. */
static bool heartbeat_is_due(const struct reconciler *reconciler, struct plan *plan)
{
	const struct goal *goal = plan->goal;
	usec_t due = reconciler->condition_written_at + goal->settings.heartbeat;

	if (!goal->settings.heartbeat || !goal->condition.status ||
	    !condition_equal(&goal->condition, &goal->node->condition))
		return false;
	if (!reconciler->condition_written_at || due <= plan->now)
		return true;
	plan->wake = MIN(plan->wake, due);
	return false;
}

static struct plan begin_plan(const struct reconciler *reconciler, const struct goal *goal,
			      usec_t now)
{
	usec_t heartbeat = goal->settings.heartbeat;
	usec_t pace = heartbeat ? MIN(heartbeat, REWORD_INTERVAL) : REWORD_INTERVAL;
	usec_t written_at = reconciler->condition_written_at;

	return (struct plan){ .goal = goal,
			      .retries = &reconciler->retries,
			      .now = now,
			      .rewording_due = written_at ? written_at + pace : 0,
			      .is_backing_off = reconciler->stale || now < reconciler->not_before,
			      .after_failed_write = reconciler->after_failed_write,
			      .failed_part = reconciler->failed_part,
			      .wake = NEVER };
}

/* Finds what there is to write, and sets `matches` and `blocked`. */
static struct changes take_stock(struct reconciler *reconciler, struct plan *plan)
{
	struct changes changes = changes_find(plan->goal);
	size_t differences = changes.count, refused = 0;

	if (heartbeat_is_due(reconciler, plan))
		*VECTOR_PUSH(changes) = change_of_condition(plan->goal);
	retries_update(&reconciler->retries, &changes, plan->now);
	for (size_t i = 0; i < differences; i++)
		refused += retries_find(plan->retries, &changes.items[i])->state == ATTEMPT_REFUSED;

	reconciler->matches = !differences && !goal_is_over_budget(plan->goal);
	reconciler->blocked = !reconciler->matches && refused == differences;
	return changes;
}

/* A note that is refused, or has to wait for its turn, does not keep the Node out of sync. */
static bool prepare_notes(struct reconciler *reconciler, struct plan *plan, struct patch *patch)
{
	/* They would call a new rule unknown, and be out of date a moment later. */
	if (!damper_has_judged(plan->goal->damper))
		return false;
	if (!plan_notes(plan, patch))
		return false;
	FOREACH_NOTE(note)
		if (patch->carries[note] && !reconciler->retries.notes[note].refusals)
			reconciler->matches = false;
	return true;
}

static bool prepare_write(struct reconciler *reconciler, struct plan *plan)
{
	CLEANUP(changes_clear) struct changes changes = take_stock(reconciler, plan);
	struct patch patch = {};

	if (plan->now < reconciler->throttled_until)
		return false;
	if (!plan_changes(plan, &changes, &patch) &&
	    (plan->is_backing_off || !prepare_notes(reconciler, plan, &patch))) {
		patch_clear(&patch);
		return false;
	}
	/* A forced write would replace a list that may have gained keys which we have not seen. */
	bool may_force = patch.part != PART_METADATA || !reconciler->list_in_doubt;

	patch.unconditional = may_force && reconciler->conflicts >= CONFLICTS_BEFORE_FORCE;
	retries_sent(&reconciler->retries, &patch, plan->now);

	patch_clear(&reconciler->patch);
	reconciler->patch = patch;
	reconciler->patch_in_doubt = false;
	return true;
}

enum step reconciler_next(struct reconciler *reconciler, const struct goal *goal, usec_t now,
			  usec_t *wake)
{
	usec_t resume = MAX(reconciler->not_before, reconciler->throttled_until);

	*wake = NEVER;
	if (reconciler->in_flight != STEP_WAIT)
		return STEP_WAIT;

	struct plan plan = begin_plan(reconciler, goal, now);

	if (reconciler->node && prepare_write(reconciler, &plan))
		reconciler->in_flight = STEP_WRITE;
	else if (now < resume)
		plan.wake = resume;
	else if (!reconciler->node || reconciler->stale)
		reconciler->in_flight = STEP_READ;
	else
		reconciler->failures = reconciler->conflicts = 0;

	*wake = MIN(plan.wake, goal->expires);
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

static void write_succeeded(struct reconciler *reconciler, usec_t now)
{
	retries_answered(&reconciler->retries, &reconciler->patch, now);
	if (reconciler->patch.part == PART_CONDITION)
		reconciler->condition_written_at = reconciler->sent_at;
	reconciler->failures = reconciler->conflicts = 0;
	reconciler->not_before = 0;
	reconciler->after_failed_write = false;
}

static const struct patch *succeeded(struct reconciler *reconciler, struct node *node, bool wrote,
				     usec_t now)
{
	bool settles_patch = wrote || reconciler->patch_in_doubt;

	if (settles_patch)
		patch_verify(&reconciler->patch, node);
	if (wrote)
		write_succeeded(reconciler, now);
	reconciler->patch_in_doubt = reconciler->list_in_doubt = false;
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

static void not_found(struct reconciler *reconciler, bool overtaken)
{
	if (overtaken && reconciler->node) {
		reconciler->stale = true;
		return;
	}
	replace_node(reconciler, NULL);
	back_off(reconciler);
}

static void failed(struct reconciler *reconciler, bool wrote, usec_t now)
{
	if (wrote)
		retries_failed(&reconciler->retries, &reconciler->patch, now);
	/* Notes wait by themselves, so that no label waits with them. */
	if (wrote && !reconciler->patch.changes.count)
		return;

	reconciler->after_failed_write = wrote;
	reconciler->failed_part = reconciler->patch.part;
	reconciler->patch_in_doubt |= wrote;
	reconciler->list_in_doubt |= wrote && reconciler->patch.part == PART_METADATA;
	reconciler->stale = true;
	back_off(reconciler);
}

static void obey_retry_after(struct reconciler *reconciler, usec_t retry_after, usec_t now)
{
	usec_t delay = MIN(retry_after, RETRY_AFTER_CAP);

	reconciler->throttled_until =
		now + jitter(&reconciler->retries.seed, delay, delay + delay / 4);
}

const struct patch *reconciler_done(struct reconciler *reconciler, struct reply reply, usec_t now)
{
	bool wrote = reconciler->in_flight == STEP_WRITE;
	bool overtaken = reconciler->version != reconciler->sent_version;

	reconciler->in_flight = STEP_WAIT;
	if (reply.kind == REPLY_OK)
		return succeeded(reconciler, reply.node, wrote, now);
	if (wrote && reply.kind == REPLY_CONFLICT)
		return conflicted(reconciler, overtaken);

	if (reply.kind == REPLY_NOT_FOUND)
		not_found(reconciler, overtaken);
	else if (wrote && reply.kind == REPLY_REFUSED)
		retries_refused(&reconciler->retries, &reconciler->patch, now);
	else
		failed(reconciler, wrote, now);
	if (reply.retry_after)
		obey_retry_after(reconciler, reply.retry_after, now);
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
