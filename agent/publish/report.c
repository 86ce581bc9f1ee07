#include "publish/report.h"

char *report_describe(const struct report *report, const struct change *change)
{
	AUTO_FREE char *text = change_describe(change);

	return report->node ? xasprintf("Node %s: %s", report->node, text) : TAKE(text);
}

void report_landed(struct report *report, const struct patch *patch)
{
	FOREACH(change, patch->changes) {
		if (!change->landed)
			continue;

		AUTO_FREE char *text = report_describe(report, change);
		bool routine =
			change->topic == TOPIC_OWNED_LIST || text_equal(change->old, change->value);

		log_line(routine ? LOG_DEBUG : LOG_INFO, "%s: %s%s", text, change->cause,
			 change->repair ? "; something else had changed it" : "");
		if (change->contested)
			log_limited(&report->fight_log, LOG_WARNING,
				    "another controller keeps undoing %s; backing off. A key must "
				    "have one writer",
				    change->key);
		if (change_is_of(change, OUTPUT_TAINT))
			report->taint_refused = false;
	}
}

static void report_refused_notes(const struct patch *patch, const struct retries *retries,
				 const char *error)
{
	FOREACH_NOTE(note)
		if (patch->carries[note] && retries->notes[note].refusals == 1)
			log_warning("cannot write the annotation %s: %s. Labelling goes on; if the "
				    "admission policy is older than the agent, upgrade it",
				    note_keys[note],
				    text_or(error, "the server's reply does not show it"));
}

void report_refused(struct report *report, const struct patch *patch, const struct retries *retries,
		    const char *error)
{
	report_refused_notes(patch, retries, error);
	FOREACH(change, patch->changes) {
		const struct attempt *attempt = retries_find(retries, change);
		bool is_taint = change_is_of(change, OUTPUT_TAINT);

		/* A refused batch is split first, and a refusal that goes on is told once. */
		if (!attempt || attempt->state != ATTEMPT_REFUSED || attempt->refusals != 1 ||
		    (is_taint && report->taint_refused))
			continue;

		AUTO_FREE char *text = report_describe(report, change);

		if (!error)
			log_error("refused: %s: the server took the write, but its reply does not "
				  "show it; look for a mutating admission policy or webhook",
				  text);
		else if (is_taint)
			log_error("refused: %s: %s. A kubelet's credential may not write taints; "
				  "labelling goes on",
				  text, error);
		else
			log_error("refused: %s: %s", text, error);
		report->taint_refused |= is_taint;
	}
}

void report_budgets(struct report *report, const struct goal *goal)
{
	FOREACH_OUTPUT_KIND(kind) {
		const struct output_type *type = output_types[kind];

		if (goal->over_budget[kind] && !report->over_budget[kind])
			log_error("%zu %s%s left out: the keys%s of the %ss that the agent owns "
				  "may take %zu KiB of the Node's annotations; publish fewer, or "
				  "shorten them",
				  goal->over_budget[kind], type->name,
				  goal->over_budget[kind] == 1 ? " is" : "s are",
				  type->values_are_annotations ? " and values" : "", type->name,
				  type->budget >> 10);
		report->over_budget[kind] = goal->over_budget[kind];
	}
}

bool report_has_overflow(const struct report *report)
{
	FOREACH_OUTPUT_KIND(kind)
		if (report->over_budget[kind])
			return true;
	return false;
}
