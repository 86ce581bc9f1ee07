#include "publish/plan.h"

static const struct attempt *attempt_at(const struct plan *plan, const struct change *change)
{
	return retries_find(plan->retries, change);
}

static usec_t due_time(const struct plan *plan, const struct change *change)
{
	usec_t due = retries_due(plan->retries, attempt_at(plan, change));

	if (change->topic == TOPIC_CONDITION && text_equal(change->old, change->value))
		return MAX(due, plan->rewording_due);
	return due;
}

/* A label that has just lost its driver waits for nothing, and no part for another's failure. */
static bool is_urgent(const struct plan *plan, const struct change *change)
{
	if (attempt_at(plan, change)->state != ATTEMPT_FRESH)
		return false;
	return change_is_removal(change) ||
	       (plan->after_failed_write && change_part(change) != plan->failed_part);
}

static bool goes_before(const struct plan *plan, const struct change *a, const struct change *b)
{
	const struct attempt *x = attempt_at(plan, a), *y = attempt_at(plan, b);
	bool x_refused = x->state == ATTEMPT_REFUSED, y_refused = y->state == ATTEMPT_REFUSED;

	if (x_refused != y_refused)
		return y_refused;
	if (x_refused)
		return x->not_before < y->not_before;
	/* Writes that fail take turns, so that one which always does starves no other. */
	if (x->failed_at != y->failed_at)
		return x->failed_at < y->failed_at;
	if (change_is_removal(a) != change_is_removal(b))
		return change_is_removal(a);
	if (change_part(a) != change_part(b))
		return change_part(a) < change_part(b);
	if (a->topic != b->topic)
		return a->topic < b->topic;
	return !x->is_suspect && y->is_suspect;
}

static const struct change *choose_leader(struct plan *plan, const struct changes *changes)
{
	const struct change *leader = NULL;

	FOREACH(change, *changes) {
		usec_t due = due_time(plan, change);

		if (plan->is_backing_off && !is_urgent(plan, change))
			continue;
		if (due > plan->now)
			plan->wake = MIN(plan->wake, due);
		else if (!leader || goes_before(plan, change, leader))
			leader = change;
	}
	return leader;
}

/* What the leader of a write asks of the changes that join it. */
struct batch {
	bool is_open; /* only outputs share a write */
	enum output_kind kind;
	bool is_suspect;
	bool is_removal;
	bool may_mix; /* removals with additions */
	size_t room;
};

static struct batch batch_led_by(const struct plan *plan, const struct change *leader)
{
	const struct attempt *attempt = attempt_at(plan, leader);

	return (struct batch){ .is_open = leader->topic == TOPIC_OUTPUT,
			       .kind = leader->kind,
			       .is_suspect = attempt->is_suspect,
			       .is_removal = change_is_removal(leader),
			       .may_mix = !attempt->is_suspect && !plan->is_backing_off,
			       .room = attempt->is_suspect ? attempt->batch_size - 1 : SIZE_MAX };
}

static bool may_join(const struct plan *plan, const struct batch *batch,
		     const struct change *change)
{
	const struct attempt *attempt = attempt_at(plan, change);

	if (!batch->is_open || !batch->room || !change_is_of(change, batch->kind))
		return false;
	if (attempt->state == ATTEMPT_REFUSED || due_time(plan, change) > plan->now)
		return false;
	if (attempt->is_suspect != batch->is_suspect)
		return false;
	return batch->may_mix || change_is_removal(change) == batch->is_removal;
}

bool plan_changes(struct plan *plan, struct changes *changes, struct patch *patch)
{
	const struct change *leader = choose_leader(plan, changes);

	if (!leader)
		return false;

	struct batch batch = batch_led_by(plan, leader);
	bool only_removes = batch.is_removal && !batch.may_mix;

	FOREACH(change, *changes) {
		if (change == leader) {
			patch_add(patch, change, plan->goal);
		} else if (may_join(plan, &batch, change)) {
			patch_add(patch, change, plan->goal);
			batch.room--;
		}
	}
	patch_finish(patch, plan->goal, !only_removes);

	/* A write that is meant to find a culprit must have only one kind of suspect in it. */
	FOREACH_NOTE(note)
		if (patch_can_drop(patch, note) &&
		    (batch.is_suspect || plan->retries->notes[note].is_suspect))
			patch->carries[note] = false;
	return true;
}

/* The note that differs, may go now, and has been refused least; or NOTE_COUNT. */
static enum note choose_note(struct plan *plan, const struct patch *patch)
{
	const struct note_history *histories = plan->retries->notes;
	enum note chosen = NOTE_COUNT;

	FOREACH_NOTE(note) {
		usec_t due = retries_note_due(plan->retries, note);

		if (!patch->carries[note])
			continue;
		if (due > plan->now)
			plan->wake = MIN(plan->wake, due);
		else if (chosen == NOTE_COUNT ||
			 histories[note].refusals < histories[chosen].refusals)
			chosen = note;
	}
	return chosen;
}

bool plan_notes(struct plan *plan, struct patch *patch)
{
	const struct note_history *histories = plan->retries->notes;

	patch_finish(patch, plan->goal, true);

	enum note chosen = choose_note(plan, patch);

	if (chosen == NOTE_COUNT)
		return false;
	FOREACH_NOTE(note)
		if (note != chosen && (histories[chosen].is_suspect || histories[note].is_suspect))
			patch->carries[note] = false;
	return true;
}
