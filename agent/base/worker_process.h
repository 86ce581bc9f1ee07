/*
 * One helper process of base/worker.h, and the way to talk to it. It is handed a batch of jobs in
 * shared memory, and answers each in turn on a socket. No call here blocks, but for the last.
 */
#pragma once

#include <sys/types.h>

#include "base/file.h"
#include "base/worker.h"

struct process {
	pid_t pid;
	int socket; /* readable when there are replies, and when the process has ended */
	struct shared_page *shared;
	struct buffer received;
	size_t consumed;
};

int process_start(struct process *process);

/* Build a batch with the first, and hand it to an idle process with the second. */
void batch_add(struct buffer *batch, job_fn *run, const struct buffer *request);
void process_send(struct process *process, const struct buffer *batch, size_t jobs,
		  const int *lent);

/* Withdraws the jobs at the end of the batch that have not been started, and says how many. */
size_t process_take_back(struct process *process);

/* False once the process has ended. A reply is valid until the next call of either. */
bool process_receive(struct process *process);
bool process_next_reply(struct process *process, struct wire *reply);

/* The file that it last said it was reading, for the caller to free, or NULL. */
char *process_reading(const struct process *process);

/* The caller still has to reap it. An idle process exits when it finds its socket closed. */
void process_close(struct process *process);
/* Closes and reaps an idle process, unless that takes more than a moment. */
void process_finish(struct process *process);
