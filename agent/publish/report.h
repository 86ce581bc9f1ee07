/* What became of a write, in the log: one line for each change, with its cause. */
#pragma once

#include "base/log.h"
#include "publish/retries.h"

/* It starts zeroed and owns nothing. */
struct report {
	const char *node; /* set it to name the Node in each line */
	bool taint_refused;
	bool over_budget[OUTPUT_KIND_COUNT];
	struct log_limit fight_log;
};

/* The caller frees it. */
char *report_describe(const struct report *report, const struct change *change);

void report_landed(struct report *report, const struct patch *patch);

/* Call it once the retries know. With no error, the server took the write but dropped a part. */
void report_refused(struct report *report, const struct patch *patch, const struct retries *retries,
		    const char *error);

/* Says so when outputs begin to be left out for lack of room. */
void report_budgets(struct report *report, const struct goal *goal);
bool report_has_overflow(const struct report *report);

#define OVER_BUDGET "there is no room for some of its outputs"
