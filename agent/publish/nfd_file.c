#include "publish/nfd_file.h"

#include <errno.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "publish/nfd_store.h"
#include "publish/nfd_text.h"

#define LIFETIME_SECONDS 300
#define RENEWAL_SECONDS 100
#define RETRY (2 * SEC)

static void complain(struct nfd_file *file, const char *cause)
{
	file->in_sync = false;
	log_limited(&file->error_log, LOG_ERR, "cannot write %s: %s", file->path, cause);
}

static void on_late(void *data, const char *cause)
{
	struct nfd_file *file = data;

	complain(file, cause);
	nfd_file_advance(file);
}

static void submit(struct nfd_file *file, job_fn *run, void (*done)(void *, struct wire *),
		   struct buffer *request)
{
	const struct job_spec spec = {
		.run = run, .lane = "the features file", .done = done, .late = on_late, .data = file
	};

	file->job = workers_submit(file->workers, &spec, request);
}

/* The expiry is by the wall clock, so its renewal is too, and a step of that clock renews it. */
static void plan_renewal(struct nfd_file *file, time_t now)
{
	const struct itimerspec when = { .it_value.tv_sec = now + RENEWAL_SECONDS };

	timerfd_settime(file->clock_fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &when, NULL);
}

static void on_renewal(int fd, short what, void *data)
{
	struct nfd_file *file = data;
	uint64_t expirations;

	if (read(fd, &expirations, sizeof(expirations)) < 0 && errno != ECANCELED)
		return;
	file->needs_writing = true;
	nfd_file_advance(file);
}

static void replace_node(struct nfd_file *file, struct node *node)
{
	node_free(file->node);
	file->node = node;
	nfd_text_own_labels(node);
}

static void take_outcome(struct nfd_file *file, enum nfd_outcome outcome)
{
	switch (outcome) {
	case NFD_WRITTEN:
		replace_node(file, TAKE(file->whole));
		break;
	case NFD_REDUCED:
		replace_node(file, TAKE(file->reduced));
		break;
	case NFD_DELETED:
		replace_node(file, nfd_text_parse(NULL, 0));
		break;
	case NFD_UNCHANGED:
		break;
	}
	node_free(TAKE(file->whole));
	node_free(TAKE(file->reduced));
}

static bool has_removal(const struct patch *patch)
{
	FOREACH(change, patch->changes)
		if (change_is_removal(change))
			return true;
	return false;
}

static void on_written(void *data, struct wire *reply)
{
	struct nfd_file *file = data;
	enum nfd_outcome outcome = (enum nfd_outcome)wire_get_number(reply);
	int err = (int)wire_get_number(reply);

	file->job = NULL;
	take_outcome(file, outcome);
	patch_verify(&file->patch, file->node);
	report_landed(&file->report, &file->patch);
	file->removal_failed = outcome == NFD_UNCHANGED && has_removal(&file->patch);
	patch_clear(&file->patch);

	file->in_sync = !err;
	if (err) {
		complain(file, strerror(-err));
		file->needs_writing = true;
		timer_set_in(file->retry, RETRY);
	}
	nfd_file_advance(file);
}

static bool fits(size_t *size, const struct change *change)
{
	size_t after = *size;

	if (change->value)
		after += nfd_text_line_size(change->key, change->value);
	if (change->old)
		after -= nfd_text_line_size(change->key, change->old);
	if (after > *size && after > NFD_FILE_MAX)
		return false;
	*size = after;
	return true;
}

/* A label for which there is no room is left out, so that the others can still leave. */
static void fill_patch(struct nfd_file *file, const struct goal *goal)
{
	CLEANUP(changes_clear) struct changes changes = changes_find(goal);
	size_t size = nfd_text_size(file->node);

	file->has_overflow = goal_is_over_budget(goal);
	FOREACH(change, changes) {
		if (!change_is_of(change, OUTPUT_LABEL))
			continue;
		if (fits(&size, change))
			patch_add(&file->patch, change, goal);
		else
			file->has_overflow = true;
	}
	patch_finish(&file->patch, goal, true);
}

static void begin_write(struct nfd_file *file)
{
	struct buffer request = {};
	bool is_stale = false;
	time_t now = time(NULL);

	file->whole = node_copy(file->node);
	file->reduced = node_copy(file->node);
	patch_apply(&file->patch, file->whole);
	FOREACH(change, file->patch.changes) {
		node_set_value(file->reduced, OUTPUT_LABEL, change->key, NULL);
		is_stale |= change->old != NULL;
	}

	AUTO_FREE char *text =
		nfd_text_format(file->whole, file->shows_state, now + LIFETIME_SECONDS);
	AUTO_FREE char *reduced = nfd_text_format(file->reduced, false, now + LIFETIME_SECONDS);

	wire_put_text(&request, file->path);
	wire_put_text(&request, text);
	wire_put_text(&request, reduced);
	wire_put_number(&request, is_stale);
	submit(file, nfd_store_write, on_written, &request);
	file->needs_writing = false;
	plan_renewal(file, now);
}

/* After a failure the next write waits, unless a label has left since. */
static bool may_write(struct nfd_file *file)
{
	bool has_new_removal = has_removal(&file->patch) && !file->removal_failed;

	return !timer_is_set(file->retry) || has_new_removal;
}

static void decide(struct nfd_file *file, const struct goal *goal)
{
	fill_patch(file, goal);

	bool wants_state = file->keeps_state || file->patch.state.latches.count;

	file->needs_writing |= wants_state != file->shows_state;
	file->needs_writing |= wants_state && file->patch.carries[NOTE_STATE];
	file->shows_state = wants_state;
	if (file->has_overflow)
		complain(file, "the labels pass the limit of 64 KiB, so some are left out");

	if ((file->patch.changes.count || file->needs_writing) && may_write(file)) {
		begin_write(file);
		return;
	}
	if (!file->patch.changes.count)
		patch_apply(&file->patch, file->node);
	file->in_sync = !file->has_overflow && !file->needs_writing;
	patch_clear(&file->patch);
}

void nfd_file_advance(struct nfd_file *file)
{
	if (file->is_closing)
		return;
	file->settings.now = clock_now();

	CLEANUP(goal_clear)
	struct goal goal = goal_build(file->damper, file->node, &file->settings);

	if (!file->job)
		decide(file, &goal);
	timer_set(file->timer, goal.expires);
	file->on_decision(file->data, &goal);
}

static void on_timer(int fd, short what, void *data)
{
	nfd_file_advance(data);
}

static void on_read(void *data, struct wire *reply)
{
	struct nfd_file *file = data;

	file->job = NULL;
	file->node = nfd_text_parse(wire_get_text(reply), time(NULL));
	file->needs_writing = true;
	file->on_recall(file->data, &file->node->state,
			state_latches_of_boot(&file->node->state, file->settings.boot_id));
	nfd_file_advance(file);
}

int nfd_file_start(struct nfd_file *file, struct event_base *loop)
{
	struct buffer request = {};

	file->clock_fd = timerfd_create(CLOCK_REALTIME, TFD_NONBLOCK | TFD_CLOEXEC);
	if (file->clock_fd < 0)
		return -errno;
	file->renewal = listener_new(loop, file->clock_fd, EV_READ, on_renewal, file);
	file->timer = timer_new(loop, on_timer, file);
	file->retry = timer_new(loop, on_timer, file);
	wire_put_text(&request, file->path);
	submit(file, nfd_store_read, on_read, &request);
	return 0;
}

static void on_removed(void *data, struct wire *reply)
{
	struct nfd_file *file = data;

	file->job = NULL;
	file->removal_error = (int)wire_get_number(reply);
}

int nfd_file_remove(struct nfd_file *file)
{
	struct buffer request = {};

	/* A write in flight would bring the file back. */
	file->is_closing = true;
	workers_finish(file->workers);
	if (file->job)
		return -ETIMEDOUT;

	file->removal_error = -ETIMEDOUT;
	wire_put_text(&request, file->path);
	submit(file, nfd_store_remove, on_removed, &request);
	workers_finish(file->workers);
	return file->removal_error;
}

void nfd_file_clear(struct nfd_file *file)
{
	job_cancel(&file->job);
	if (file->renewal) {
		event_clear(&file->renewal);
		close(file->clock_fd);
	}
	event_clear(&file->timer);
	event_clear(&file->retry);
	patch_clear(&file->patch);
	node_free(TAKE(file->whole));
	node_free(TAKE(file->reduced));
	node_free(TAKE(file->node));
}
