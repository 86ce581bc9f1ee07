#include "probes/task.h"

#include "probes/prober.h"

static void on_done(void *data, struct wire *reply)
{
	struct task *task = data;
	struct prober *prober = task->probe->prober;
	CLEANUP(fact_set_clear) struct fact_set set = {};
	bool is_void = task->is_void;

	task->job = NULL;
	task->is_void = false;
	free(TAKE(task->late));
	errand_unpack_reply(reply, &set);
	if (!is_void)
		task->type->done(task, &set);
	if (task->runs_again)
		task_ensure(task);
	prober_announce(prober);
}

static void on_late(void *data, const char *cause)
{
	struct task *task = data;
	struct prober *prober = task->probe->prober;

	text_assign(&task->late, xstrdup(cause));
	task->type->late(task);
	prober_announce(prober);
}

void task_ensure(struct task *task)
{
	if (task->job)
		return;

	struct probe *probe = task->probe;
	const struct prober *prober = probe->prober;
	struct inquiry inquiry = { prober->host_root, prober->wants.survey, prober->node_name };
	AUTO_FREE char *lane = task->type->prepare(task, &inquiry);
	const int *lent = probe->lent < 0 ? NULL : &probe->lent;
	const struct job_spec spec = { errand_run, lane, lent, on_done, on_late, task };
	struct buffer bytes = {};

	errand_pack(task->type->kind, &inquiry, &bytes);
	task->runs_again = false;
	task->job = workers_submit(probe->prober->workers, &spec, &bytes);
}

void task_run(struct task *task)
{
	task->runs_again = true;
	task_ensure(task);
}

void task_void(struct task *task)
{
	task->is_void = task->job;
}

void task_clear(struct task *task)
{
	job_cancel(&task->job);
	free(TAKE(task->late));
	task->runs_again = task->is_void = false;
}
