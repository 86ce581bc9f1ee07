#include "kube/plugin.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "kube/libraries.h"

#define TIME_LIMIT_SECONDS 20
#define MAX_OUTPUT (256 * KIB)

struct plugin_run {
	char *program;
	char *error;
	pid_t pid;
	int output_fd;
	struct buffer output;
	struct event *readable, *ended, *deadline;
	plugin_done_fn *done;
	void *data;
};

static char *describe_request(const struct credentials *credentials)
{
	CLEANUP(json_putp) json_object *request = json_new_object();

	json_set_string(request, "apiVersion", credentials->plugin.api_version);
	json_set_string(request, "kind", "ExecCredential");

	json_object *spec = json_set_object(request, "spec");

	json_set_bool(spec, "interactive", false);
	if (credentials->plugin.wants_cluster) {
		json_object *cluster = json_set_object(spec, "cluster");
		size_t length = strlen(credentials->authority);
		AUTO_FREE char *encoded = xcalloc(2 * length + 5);

		libcrypto()->EVP_EncodeBlock((unsigned char *)encoded,
					     (const unsigned char *)credentials->authority,
					     (int)length);
		json_set_string(cluster, "server", credentials->server);
		json_set_optional(cluster, "tls-server-name", credentials->server_name);
		json_set_string(cluster, "certificate-authority-data", encoded);
	}
	return xstrdup(json_text(request, false));
}

static void build_environment(const struct credentials *credentials, struct strv *environment)
{
	AUTO_FREE char *request = describe_request(credentials);

	strv_take(environment, xasprintf("KUBERNETES_EXEC_INFO=%s", request));
	FOREACH(variable, credentials->plugin.environment)
		strv_take(environment, xasprintf("%s=%s", variable->key, variable->value));
	for (char **inherited = environ; *inherited; inherited++) {
		AUTO_FREE char *name = xstrndup(*inherited, strcspn(*inherited, "="));

		if (!strmap_has(&credentials->plugin.environment, name) &&
		    !text_equal(name, "KUBERNETES_EXEC_INFO"))
			strv_add(environment, *inherited);
	}
	strv_take(environment, NULL);
}

/* libcurl does not mark the sockets that it keeps for itself close-on-exec. */
static void withhold_descriptors(posix_spawn_file_actions_t *files)
{
	struct descriptors ours = descriptors_list();

	FOREACH(fd, ours)
		posix_spawn_file_actions_addclose(files, *fd);
	free(ours.items);
}

/* Returns a positive errno, as posix_spawn() does. */
static int spawn(struct plugin_run *run, const struct credentials *credentials)
{
	CLEANUP(strv_clear) struct strv arguments = {}, environment = {};
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t all;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return errno;
	run->output_fd = ends[0];
	fcntl(run->output_fd, F_SETFL, O_NONBLOCK);

	FOREACH(argument, credentials->plugin.arguments)
		strv_add(&arguments, *argument);
	strv_take(&arguments, NULL);
	build_environment(credentials, &environment);

	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_adddup2(&files, ends[1], STDOUT_FILENO);
	/* What a plugin complains about can include its secrets. */
	posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	withhold_descriptors(&files);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);

	int err = posix_spawnp(&run->pid, run->program, &files, &attributes, arguments.items,
			       environment.items);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&files);
	close(ends[1]);
	if (err)
		run->pid = 0;
	return err;
}

/* A plugin may print every member, and leave the unused ones empty. */
static char *copy_member(json_object *status, const char *key)
{
	const char *text = json_member_string(status, key);

	return text && *text ? xstrdup(text) : NULL;
}

static int read_result(const struct buffer *output, struct plugin_result *result, char **error)
{
	CLEANUP(json_putp) json_object *reply = json_parse_object(output->text, output->length);
	json_object *status = json_member(reply, "status");
	const char *expiry = json_member_string(status, "expirationTimestamp");

	if (!text_equal(json_member_string(reply, "kind"), "ExecCredential"))
		return fail(error, -EINVAL, "it printed something other than an ExecCredential");
	if (expiry && !timestamp_parse(expiry, &result->expires))
		return fail(error, -EINVAL, "its expirationTimestamp is not an RFC 3339 time");
	result->identity = (struct identity){
		.token = copy_member(status, "token"),
		.certificate = copy_member(status, "clientCertificateData"),
		.key = copy_member(status, "clientKeyData"),
	};
	return identity_check(&result->identity, error);
}

static void finish(struct plugin_run *run)
{
	struct plugin_result result = {};

	if (run->error || read_result(&run->output, &result, &run->error) < 0)
		result.error = xasprintf("exec plugin %s: %s", run->program, run->error);
	run->done(run->data, &result);
	identity_clear(&result.identity);
	free(result.error);
}

static void on_deadline(int fd, short what, void *data)
{
	struct plugin_run *run = data;

	if (!run->error)
		run->error = xasprintf("no answer within %d s", TIME_LIMIT_SECONDS);
	finish(run);
}

static void on_readable(int fd, short what, void *data)
{
	struct plugin_run *run = data;
	int err = file_read_fd(run->output_fd, MAX_OUTPUT, &run->output);

	if (err != -EAGAIN)
		event_del(run->readable);
	if (err == -EFBIG) {
		text_assign(&run->error,
			    xasprintf("it printed more than %zu KiB", MAX_OUTPUT / KIB));
		timer_set_in(run->deadline, 0);
	}
}

/* Not the end of its output, which something that it left running may hold open. */
static void on_child_ended(int number, short what, void *data)
{
	struct plugin_run *run = data;
	int status;

	if (waitpid(run->pid, &status, WNOHANG) <= 0)
		return;
	run->pid = 0;
	on_readable(run->output_fd, EV_READ, run);
	if (WIFSIGNALED(status))
		text_assign(&run->error, xasprintf("it was killed by signal %d", WTERMSIG(status)));
	else if (WEXITSTATUS(status))
		text_assign(&run->error,
			    xasprintf("it exited with status %d; run it by hand to see why",
				      WEXITSTATUS(status)));
	finish(run);
}

struct plugin_run *plugin_start(struct event_base *loop, const struct credentials *credentials,
				plugin_done_fn *done, void *data)
{
	struct plugin_run *run = xcalloc(sizeof(*run));
	const char *hint = credentials->plugin.install_hint;

	*run = (struct plugin_run){ .program = xstrdup(credentials->plugin.arguments.items[0]),
				    .output_fd = -1,
				    .done = done,
				    .data = data };
	run->deadline = timer_new(loop, on_deadline, run);
	run->ended = listener_new(loop, SIGCHLD, EV_SIGNAL, on_child_ended, run);

	int err = spawn(run, credentials);

	if (err) {
		run->error =
			xasprintf("%s%s%s", strerror(err), hint ? "; " : "", text_or(hint, ""));
		event_clear(&run->ended);
	} else {
		run->readable = listener_new(loop, run->output_fd, EV_READ, on_readable, run);
	}
	timer_set_in(run->deadline, err ? 0 : TIME_LIMIT_SECONDS * SEC);
	return run;
}

void plugin_free(struct plugin_run *run)
{
	if (!run)
		return;
	if (run->pid) {
		kill(-run->pid, SIGKILL);
		kill(run->pid, SIGKILL); /* it may have left its group */
		waitpid(run->pid, NULL, 0);
	}
	event_clear(&run->readable);
	event_clear(&run->ended);
	event_clear(&run->deadline);
	closep(&run->output_fd);
	buffer_clear(&run->output);
	free(run->program);
	free(run->error);
	free(run);
}
