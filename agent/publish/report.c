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
		bool routine = change->target == TARGET_ANNOTATION ||
			       text_equal(change->old, change->value);

		log_line(routine ? LOG_DEBUG : LOG_INFO, "%s: %s%s", text, change->cause,
			 change->repair ? "; something else had changed it" : "");
		if (change->contested)
			log_limited(&report->fight_log, LOG_WARNING,
				    "another controller keeps undoing %s; backing off. A key must "
				    "have one writer",
				    change->key);
		if (change->target == TARGET_TAINT)
			report->taint_refused = false;
	}
}

void report_refused(struct report *report, const struct patch *patch, const struct retries *retries,
		    const char *error)
{
	FOREACH(change, patch->changes) {
		const struct attempt *attempt = retries_find(retries, change);
		bool is_taint = change->target == TARGET_TAINT;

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
