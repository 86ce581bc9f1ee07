#include "publish/retries.h"

#include "base/backoff.h"

/* A revert this soon after our write counts towards a fight; this many are repaired at once. */
#define REVERT_WINDOW (10 * SEC)
#define FREE_REVERTS 8
#define FIGHT_CAP (30 * SEC)

/* A refusal that lasts is a policy, not a fault: retry after a tenth of its age, up to the cap. */
#define REFUSAL_FIRST (500 * MSEC)
#define REFUSAL_CAP (5 * MINUTE)
#define REFUSAL_SPACING SEC

static void attempt_clear(struct attempt *attempt)
{
	free(attempt->key);
	free(attempt->value);
}

struct attempt *retries_find(const struct retries *retries, const struct change *change)
{
	return VECTOR_FIND(retries->attempts, change->key);
}

static void note_revert(struct retries *retries, struct attempt *attempt, usec_t now)
{
	attempt->state = ATTEMPT_TRIED;
	attempt->undone = true;
	attempt->reverts = now - attempt->landed_at < REVERT_WINDOW ? attempt->reverts + 1 : 1;
	if (attempt->reverts > FREE_REVERTS)
		attempt->not_before =
			now + backoff_delay(&retries->seed, 2 * SEC,
					    attempt->reverts - FREE_REVERTS - 1, FIGHT_CAP);
}

static void note_pending(struct retries *retries, const struct change *change, usec_t now)
{
	struct attempt *attempt = retries_find(retries, change);

	if (!attempt)
		attempt =
			VECTOR_INSERT(retries->attempts, VECTOR_SEEK(retries->attempts, change->key,
								     compare_name_to_item));

	/* A condition whose status stands and whose message differs was not undone by anyone. */
	bool reworded = attempt->state == ATTEMPT_LANDED && text_equal(change->old, change->value);

	if (!attempt->key || reworded || !text_equal(attempt->value, change->value)) {
		attempt_clear(attempt);
		*attempt = (struct attempt){ xstrdup(change->key), xstrdup(change->value) };
	} else if (attempt->state == ATTEMPT_LANDED) {
		note_revert(retries, attempt, now);
	}
	attempt->pending = true;
}

void retries_update(struct retries *retries, const struct changes *changes, const struct node *node,
		    usec_t now)
{
	size_t kept = 0;

	FOREACH(attempt, retries->attempts)
		attempt->pending = false;
	FOREACH(change, *changes)
		note_pending(retries, change, now);

	FOREACH(attempt, retries->attempts) {
		bool may_be_undone = attempt->state == ATTEMPT_LANDED &&
				     (now - attempt->landed_at < REVERT_WINDOW ||
				      strmap_has(&node->labels, attempt->key));

		if (attempt->pending || may_be_undone)
			retries->attempts.items[kept++] = *attempt;
		else
			attempt_clear(attempt);
	}
	retries->attempts.count = kept;
}

usec_t retries_due(const struct retries *retries, const struct attempt *attempt)
{
	if (attempt->state == ATTEMPT_REFUSED)
		return MAX(attempt->not_before, retries->next_refused_retry);
	return attempt->not_before;
}

void retries_sent(struct retries *retries, struct patch *patch, usec_t now)
{
	FOREACH(change, patch->changes) {
		struct attempt *attempt = retries_find(retries, change);

		if (!attempt || !attempt->pending)
			continue; /* a heartbeat */
		if (attempt->state == ATTEMPT_FRESH)
			attempt->state = ATTEMPT_TRIED;
		if (attempt->state == ATTEMPT_REFUSED)
			retries->next_refused_retry = now + REFUSAL_SPACING;
		change->repair |= attempt->undone;
		change->contested = attempt->reverts >= FREE_REVERTS;
	}
}

static void note_refusal(struct retries *retries, struct attempt *attempt, usec_t now)
{
	if (attempt->state != ATTEMPT_REFUSED)
		attempt->refused_since = now;

	usec_t cap = MIN(MAX(BACKOFF_CAP, (now - attempt->refused_since) / 10), REFUSAL_CAP);

	attempt->state = ATTEMPT_REFUSED;
	attempt->batch_limit = 1;
	attempt->not_before =
		now + backoff_delay(&retries->seed, REFUSAL_FIRST, attempt->refusals++, cap);
}

/* One refused change got through, so what stopped it may have stopped the others too. */
static void forgive_refusals(struct retries *retries)
{
	FOREACH(attempt, retries->attempts) {
		if (attempt->state != ATTEMPT_REFUSED)
			continue;
		attempt->state = ATTEMPT_TRIED;
		attempt->batch_limit = 0;
		attempt->not_before = 0;
	}
}

void retries_answered(struct retries *retries, const struct patch *patch, usec_t now)
{
	FOREACH(change, patch->changes) {
		struct attempt *attempt = retries_find(retries, change);

		if (!attempt)
			continue;
		if (!change->landed) {
			note_refusal(retries, attempt, now);
			continue;
		}
		if (attempt->state == ATTEMPT_REFUSED)
			forgive_refusals(retries);
		attempt->state = ATTEMPT_LANDED;
		attempt->landed_at = now;
		attempt->batch_limit = 0;
		attempt->refusals = 0;
	}
}

static size_t count_removals(const struct patch *patch)
{
	size_t removals = 0;

	FOREACH(change, patch->changes)
		removals += change_is_removal(change);
	return removals;
}

void retries_refused(struct retries *retries, const struct patch *patch, usec_t now)
{
	size_t count = patch->changes.count, removals = count_removals(patch);

	FOREACH(change, patch->changes) {
		struct attempt *attempt = retries_find(retries, change);

		if (!attempt)
			continue;
		if (change_is_removal(change) && (removals < count || !attempt->batch_limit))
			attempt->batch_limit = removals;
		else if (count > 1)
			attempt->batch_limit = count / 2;
		else
			note_refusal(retries, attempt, now);
	}
}

void retries_failed(struct retries *retries, const struct patch *patch)
{
	size_t removals = count_removals(patch);

	FOREACH(change, patch->changes) {
		struct attempt *attempt = retries_find(retries, change);

		if (attempt && change_is_removal(change))
			attempt->batch_limit = removals;
	}
}

void retries_clear(struct retries *retries)
{
	FOREACH(attempt, retries->attempts)
		attempt_clear(attempt);
	free(retries->attempts.items);
	*retries = (struct retries){ .seed = retries->seed };
}
