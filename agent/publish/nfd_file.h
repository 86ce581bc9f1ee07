/*
 * The labels as a file in Node Feature Discovery's features.d, in place of a Node. The file has
 * an expiry, so that its labels go if the agent dies.
 */
#pragma once

#include "base/worker.h"
#include "publish/report.h"

struct nfd_file {
	/* Settings, which are borrowed. */
	const char *path;
	const struct damper *damper;
	struct workers *workers;
	struct goal_settings settings;
	/* As those of struct node_writer. */
	void (*on_recall)(void *data, const struct state *state, const struct strmap *latches);
	void (*on_decision)(void *data, const struct goal *goal);
	void *data;
	bool keeps_state; /* write the state even if it has no latch, as a rule file has an error */

	struct node *node; /* what the file holds; NULL until it has been read */
	bool in_sync;
	bool is_closing;

	struct job *job;
	struct patch patch;
	struct node *whole, *reduced; /* what the write in flight may leave */
	bool shows_state;
	bool has_overflow;
	bool needs_writing; /* even if no label changes */
	bool removal_failed;
	int removal_error; /* of the file itself */

	struct event *timer, *retry;
	int clock_fd;
	struct event *renewal;
	struct report report;
	struct log_limit error_log;
};

/* Begins to read what an earlier run left. A negative errno if there is no timer to be had. */
int nfd_file_start(struct nfd_file *file, struct event_base *loop);
/* Call it whenever a standing may have changed. */
void nfd_file_advance(struct nfd_file *file);
/* Runs the loop until the file is gone, or that is late. Returns a negative errno or 0. */
int nfd_file_remove(struct nfd_file *file);
void nfd_file_clear(struct nfd_file *file);
