#include "base/worker_process.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXIT_WAIT_MS 250
/* Requests are made of what rule files say, and all of those together are far smaller. */
#define MAX_BATCH_BYTES (64 * MIB)

/* Only the part that is used takes up memory. */
struct shared_page {
	atomic_long unstarted; /* the helper counts it down; the parent may zero it */
	size_t batch_length;
	char reading[1024];
	char batch[MAX_BATCH_BYTES];
};

/* One byte that wakes the helper, and may carry a descriptor. */
struct doorbell {
	char byte;
	struct iovec part;
	struct msghdr message;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct shared_page *own_page; /* set only in a helper */

static void doorbell_init(struct doorbell *bell, bool with_descriptor)
{
	*bell = (struct doorbell){ .part = { &bell->byte, 1 } };
	bell->message.msg_iov = &bell->part;
	bell->message.msg_iovlen = 1;
	if (with_descriptor) {
		bell->message.msg_control = bell->control;
		bell->message.msg_controllen = sizeof(bell->control);
	}
}

void worker_reading(const char *path)
{
	if (own_page)
		snprintf(own_page->reading, sizeof(own_page->reading), "%s", path);
}

static bool wait_for_batch(int socket, int *lent)
{
	struct doorbell bell;

	doorbell_init(&bell, true);
	if (TEMP_FAILURE_RETRY(recvmsg(socket, &bell.message, 0)) <= 0)
		return false;

	const struct cmsghdr *control = CMSG_FIRSTHDR(&bell.message);

	if (control)
		memcpy(lent, CMSG_DATA(control), sizeof(*lent));
	return true;
}

static void send_reply(int socket, const struct buffer *reply)
{
	CLEANUP(buffer_clear) struct buffer frame = {};

	wire_put_bytes(&frame, reply->text, reply->length);
	for (size_t sent = 0; sent < frame.length;) {
		ssize_t length = TEMP_FAILURE_RETRY(
			send(socket, frame.text + sent, frame.length - sent, MSG_NOSIGNAL));

		if (length < 0)
			_exit(EXIT_FAILURE);
		sent += (size_t)length;
	}
}

static void run_batch(int socket, int lent)
{
	struct wire batch = { own_page->batch, own_page->batch + own_page->batch_length };

	for (bool more = true; more;) {
		CLEANUP(buffer_clear) struct buffer reply = {};
		job_fn *run;

		memcpy(&run, wire_get_bytes(&batch).next, sizeof(run));

		struct wire request = wire_get_bytes(&batch);

		worker_reading("");
		run(&request, &reply, lent);
		/* Before the reply, because after the last one the parent reuses the page. */
		more = atomic_fetch_sub(&own_page->unstarted, 1) > 0;
		send_reply(socket, &reply);
	}
}

/* A stuck helper can outlive the agent. It must not keep a port, or a user's pipe, open. */
static void close_inherited(int socket)
{
	struct descriptors others = descriptors_list();

	for (int standard = STDIN_FILENO; standard <= STDERR_FILENO; standard++) {
		if (standard == socket)
			continue;
		close(standard);
		open("/dev/null", O_RDWR);
	}
	FOREACH(fd, others)
		if (*fd != socket)
			close(*fd);
	free(others.items);
}

static _Noreturn void serve(int socket, struct shared_page *shared)
{
	/* A terminal or systemd sends these to the whole group, but they are the parent's. */
	signal(SIGHUP, SIG_IGN);
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, "driverlabel-io");
	close_inherited(socket);
	own_page = shared;

	for (;;) {
		CLEANUP(closep) int lent = -1;

		/* Not _exit(): coverage is written, and leaks are looked for, at exit. */
		if (!wait_for_batch(socket, &lent))
			exit(EXIT_SUCCESS);
		run_batch(socket, lent);
	}
}

int process_start(struct process *process)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;

	CLEANUP(closep) int helper_end = ends[1];
	void *shared = mmap(NULL, sizeof(struct shared_page), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	*process = (struct process){ .socket = ends[0] };
	process->shared = must(shared == MAP_FAILED ? NULL : shared);
	process->pid = fork();
	if (process->pid < 0) {
		int err = -errno;

		process_close(process);
		return err;
	}
	if (process->pid == 0) {
		close(process->socket);
		serve(helper_end, shared);
	}
	return 0;
}

void batch_add(struct buffer *batch, job_fn *run, const struct buffer *request)
{
	wire_put_bytes(batch, &run, sizeof(run));
	wire_put_bytes(batch, request->text, request->length);
}

void process_send(struct process *process, const struct buffer *batch, size_t jobs, const int *lent)
{
	struct doorbell bell;

	assert(batch->length <= MAX_BATCH_BYTES);
	memcpy(process->shared->batch, batch->text, batch->length);
	process->shared->batch_length = batch->length;
	/* The first job counts as started. */
	atomic_store(&process->shared->unstarted, (long)jobs - 1);

	doorbell_init(&bell, lent);
	if (lent) {
		struct cmsghdr *control = (struct cmsghdr *)bell.control;

		control->cmsg_level = SOL_SOCKET;
		control->cmsg_type = SCM_RIGHTS;
		control->cmsg_len = CMSG_LEN(sizeof(*lent));
		memcpy(CMSG_DATA(control), lent, sizeof(*lent));
	}
	/* A helper that cannot be woken is made to end, and its jobs are then tried again. */
	if (sendmsg(process->socket, &bell.message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
		kill(process->pid, SIGKILL);
}

size_t process_take_back(struct process *process)
{
	long unstarted = atomic_exchange(&process->shared->unstarted, 0);

	return unstarted > 0 ? (size_t)unstarted : 0;
}

bool process_receive(struct process *process)
{
	char chunk[16 * KIB];
	ssize_t length = recv(process->socket, chunk, sizeof(chunk), MSG_DONTWAIT);

	if (length <= 0)
		return length < 0 && errno == EAGAIN;
	buffer_add(&process->received, chunk, (size_t)length);
	return true;
}

bool process_next_reply(struct process *process, struct wire *reply)
{
	struct buffer *received = &process->received;
	size_t left = received->length - process->consumed;

	if (!left) {
		buffer_clear(received);
		process->consumed = 0;
	}
	if (left < sizeof(long long))
		return false;

	struct wire frame = { received->text + process->consumed,
			      received->text + received->length };
	size_t length = (size_t)wire_get_number(&frame);

	if (length > (size_t)(frame.end - frame.next))
		return false;
	*reply = (struct wire){ frame.next, frame.next + length };
	process->consumed = (size_t)(reply->end - received->text);
	return true;
}

char *process_reading(const struct process *process)
{
	const struct shared_page *shared = process->shared;

	return *shared->reading ? xstrndup(shared->reading, sizeof(shared->reading)) : NULL;
}

void process_close(struct process *process)
{
	close(process->socket);
	munmap(process->shared, sizeof(*process->shared));
	buffer_clear(&process->received);
}

void process_finish(struct process *process)
{
	struct pollfd ended = { process->socket, POLLRDHUP };

	shutdown(process->socket, SHUT_WR);
	if (poll(&ended, 1, EXIT_WAIT_MS) > 0)
		waitpid(process->pid, NULL, 0);
	process_close(process);
}
