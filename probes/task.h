/*
 * One read that the prober repeats: of a set's list, an instance's properties or one reading. It
 * never has more than one job outstanding, so reads that hang do not pile up.
 */
#pragma once

#include "probes/errand.h"

struct task;

struct task_type {
	enum errand_kind kind;
	/* Fills in what is particular to the task. Returns the name of its lane, to be freed. */
	char *(*prepare)(struct task *task, struct inquiry *inquiry);
	/* May empty the set, but must not free the task. */
	void (*done)(struct task *task, struct fact_set *set);
	void (*late)(struct task *task);
};

struct task {
	const struct task_type *type;
	struct probe *probe;
	void *owner;
	struct job *job;
	bool runs_again; /* something has changed since its job began */
	bool is_void;	 /* and what that job finds must not be believed */
	char *late;	 /* the cause, from when its job is late until a job ends */
};

/* Starts a job now, or when the one that is under way has ended. */
void task_run(struct task *task);
/* Starts one unless there is one. */
void task_ensure(struct task *task);
/* Has the result of any job that is under way thrown away. */
void task_void(struct task *task);
/* Ends the task's job. The task can be used again. */
void task_clear(struct task *task);
