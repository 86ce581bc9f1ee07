/* Which changes and notes go in the next write, given what became of the earlier ones. */
#pragma once

#include "publish/retries.h"

struct plan {
	const struct goal *goal;
	const struct retries *retries;
	usec_t now;
	usec_t rewording_due; /* for a condition whose status stands */

	/* After a failure, only a change that has not been tried, and should not wait, may go. */
	bool is_backing_off;
	bool after_failed_write;
	enum node_part failed_part;

	usec_t wake; /* the functions below lower it to when something more falls due */
};

/* Moves the most pressing change, and those that may go with it, into an empty patch. */
bool plan_changes(struct plan *plan, struct changes *changes, struct patch *patch);
/* Fills an empty patch with the notes that differ and may have a write of their own. */
bool plan_notes(struct plan *plan, struct patch *patch);
