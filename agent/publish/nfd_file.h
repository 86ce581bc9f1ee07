/*
 * The labels as a file in Node Feature Discovery's features.d, in place of a Node. The file has
 * an expiry, so that its labels go if the agent dies.
 */
#pragma once

#include "base/loop.h"
#include "publish/report.h"

struct features {
	const char *path;
	const struct damper *damper;
	void (*on_decision)(void *data, const struct goal *goal);
	void *data;

	struct node *node; /* what the file holds */
	bool written;	   /* and that is current */
	struct event *timer;
	struct report report;
	struct log_limit error_log;
};

/* Set the first four members before this; they are borrowed. It reads what an earlier run left. */
void features_init(struct features *features, struct event_base *loop);
/* Call it whenever a standing may have changed. */
void features_advance(struct features *features);
int features_remove(const struct features *features);
void features_clear(struct features *features);
