/*
 * Runs reads that can block in helper processes, so that the event loop never waits for one. A
 * thread would not do: while one sleeps in a driver, the whole process cannot exit.
 *
 * There is one helper, and another only while all are held up. The pool owns the jobs. Callbacks
 * come from the loop, never from inside a call to the pool, and may submit and cancel jobs.
 */
#pragma once

#include "base/loop.h"
#include "base/wire.h"

#define WORKERS_PER_LANE 4
#define WORKERS_IN_ALL 24

struct workers;
struct job;

/*
 * Runs in a helper: a copy of this process at some earlier time, with none of its descriptors and
 * no log. So it may rely only on its request. `lent` is a copy of job_spec.lent, or -1.
 */
typedef void job_fn(struct wire *request, struct buffer *reply, int lent);

struct job_spec {
	job_fn *run;
	/*
	 * Jobs that one fault can hang together share a lane, such as "rule files". A lane has at
	 * most WORKERS_PER_LANE helpers, so it cannot starve the others. The name is copied.
	 */
	const char *lane;
	const int *lent; /* a descriptor that stays open until the job ends, or NULL */
	/* The end of the job, however late. The reply is valid during the call. */
	void (*done)(void *data, struct wire *reply);
	/* At most once: after two seconds, or if no helper can be had. The job goes on. */
	void (*late)(void *data, const char *cause);
	void *data;
};

/* Starts the first helper. The earlier, the less memory that one keeps alive. */
struct workers *workers_new(struct event_base *loop);
/* Drops every job without a callback. It does not wait for a helper that is stuck. */
void workers_freep(struct workers **slot);

/* Takes the request's bytes. The job is valid until its `done` is called or it is cancelled. */
struct job *workers_submit(struct workers *workers, const struct job_spec *spec,
			   struct buffer *request);

/*
 * Ends the job, if there is one, without a callback, and empties the slot. A helper that no signal
 * can end still counts against the lane, so do not cancel a late job merely to try it again.
 */
void job_cancel(struct job **slot);

/* Whether any job is neither done nor late. */
bool workers_busy(const struct workers *workers);
/* Whether no helper is at work, not even on a job that is late. */
bool workers_are_idle(const struct workers *workers);
/* For one-shot commands: runs the loop while that is so. */
void workers_finish(struct workers *workers);

/* A job calls this before each read, so that the cause of its lateness can name the file. */
void worker_reading(const char *path);
