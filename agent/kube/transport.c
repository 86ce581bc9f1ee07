#include "kube/transport.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/file.h"
#include "kube/libraries.h"
#include "kube/url.h"

/* etcd stores no object above 1.5 MB, but JSON can be several times that. */
#define MAX_BODY (16 * MIB)
/* The resolver gives each dead nameserver 5 s, for each search domain. */
#define LOOKUP_TIMEOUT MINUTE
/* The kernel gives up on an address after three SYNs, and libcurl then tries the next one. */
#define ADDRESS_TIMEOUT_MS 3500
#define HANDSHAKE_TIMEOUT (5 * SEC)
#define KEEPALIVE_IDLE_SECONDS 10L
#define KEEPALIVE_INTERVAL_SECONDS 3L
#define KEEPALIVE_PROBES 3

/* Each stage has a time limit of its own, so that a slow one does not starve the next. */
enum stage {
	STAGE_LOOKUP,
	STAGE_HANDSHAKE,
	STAGE_EXCHANGE,
};

struct transport {
	struct event_base *loop;
	struct event *timer, *deadline;
	CURLM *multi;	  /* holds the connection */
	int authority_fd; /* libcurl 7.76 takes a CA only as a file */

	const struct request *request;
	enum stage stage;
	CURL *easy;
	struct curl_slist *headers, *route;
	struct buffer received;
	bool too_large;
	time_t date;
	char error[CURL_ERROR_SIZE];
};

static void enter_stage(struct transport *transport, enum stage stage, usec_t timeout)
{
	transport->stage = stage;
	timer_set_in(transport->deadline, timeout);
}

static void end_request(struct transport *transport)
{
	if (!transport->easy)
		return;
	timer_set(transport->deadline, NEVER);
	libcurl()->multi_remove_handle(transport->multi, transport->easy);
	libcurl()->easy_cleanup(TAKE(transport->easy));
	libcurl()->slist_free_all(TAKE(transport->headers));
	libcurl()->slist_free_all(TAKE(transport->route));
	buffer_clear(&transport->received);
}

static long status_code(const struct transport *transport)
{
	long code = 0;

	libcurl()->easy_getinfo(transport->easy, CURLINFO_RESPONSE_CODE, &code);
	return code;
}

static char *describe_failure(const struct transport *transport, CURLcode result)
{
	if (transport->too_large)
		return xasprintf("the reply is larger than the limit of %zu MiB", MAX_BODY / MIB);
	/* The detailed message about a proxy can quote its password. */
	if (!*transport->error || result == CURLE_COULDNT_RESOLVE_PROXY)
		return xstrdup(libcurl()->easy_strerror(result));
	return xstrdup(transport->error);
}

static void finish(struct transport *transport, CURLcode result)
{
	const struct request *request = transport->request;
	struct response response = {};
	curl_off_t seconds = 0;

	if (result == CURLE_OK) {
		response.code = status_code(transport);
		response.date = transport->date;
		response.body =
			json_parse_object(transport->received.text, transport->received.length);
		response.is_status =
			text_equal(json_member_string(response.body, "kind"), "Status");
		libcurl()->easy_getinfo(transport->easy, CURLINFO_RETRY_AFTER, &seconds);
		response.retry_after = MIN(MAX(seconds, 0), HOUR / SEC) * SEC;
	}

	AUTO_FREE char *error = result == CURLE_OK ? response_describe(&response)
						   : describe_failure(transport, result);

	response.error = error;
	end_request(transport);
	/* A new connection may reach a healthier server behind the same address. */
	if (!response.code || response.code >= 500)
		transport_reset(transport);
	request->on_done(request->data, &response);
	json_object_put(response.body);
}

static void on_deadline(int fd, short what, void *data)
{
	static const char *const awaited[] = {
		[STAGE_LOOKUP] = "the server's name to resolve",
		[STAGE_HANDSHAKE] = "a connection",
		[STAGE_EXCHANGE] = "the reply",
	};
	struct transport *transport = data;

	snprintf(transport->error, sizeof(transport->error), "timed out waiting for %s",
		 awaited[transport->stage]);
	finish(transport, CURLE_OPERATION_TIMEDOUT);
}

static bool has_shaken_hands(const struct transport *transport)
{
	curl_off_t microseconds = 0;

	libcurl()->easy_getinfo(transport->easy, CURLINFO_APPCONNECT_TIME_T, &microseconds);
	return microseconds > 0;
}

static void drive(struct transport *transport, curl_socket_t socket, int readiness)
{
	const struct request *request = transport->request;
	int count;

	libcurl()->multi_socket_action(transport->multi, socket, readiness, &count);
	/* After an address has failed, libcurl 7.88 asks for no event that would start the next. */
	if (transport->easy && transport->stage == STAGE_HANDSHAKE)
		libcurl()->multi_socket_all(transport->multi, &count);
	if (!transport->easy)
		return;
	if (transport->stage == STAGE_HANDSHAKE && has_shaken_hands(transport))
		enter_stage(transport, STAGE_EXCHANGE, request->timeout);

	/* Out here, not in libcurl's callback, so that the reader may use libcurl. */
	if (request->on_data && transport->received.length && status_code(transport) == 200 &&
	    !request->on_data(request->data, &transport->received)) {
		finish(transport, CURLE_ABORTED_BY_CALLBACK);
		return;
	}

	const CURLMsg *message = libcurl()->multi_info_read(transport->multi, &count);

	if (message && message->msg == CURLMSG_DONE)
		finish(transport, message->data.result);
}

static void set_tcp_option(int fd, int option, int value)
{
	setsockopt(fd, IPPROTO_TCP, option, &value, sizeof(value));
}

static void on_ready(int fd, short what, void *data)
{
	const struct transport *transport = data;

	/* The address has answered. The limit would now cut off a link that is merely slow. */
	if (transport->stage == STAGE_HANDSHAKE)
		set_tcp_option(fd, TCP_USER_TIMEOUT, 0);
	drive(data, fd,
	      (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void on_timer(int fd, short what, void *data)
{
	drive(data, CURL_SOCKET_TIMEOUT, 0);
}

static int follow_socket(CURL *easy, curl_socket_t socket, int wanted, void *data, void *assigned)
{
	struct transport *transport = data;
	struct event *listener = assigned;
	short what = (short)((wanted & CURL_POLL_IN ? EV_READ : 0) |
			     (wanted & CURL_POLL_OUT ? EV_WRITE : 0));

	event_clear(&listener);
	if (wanted != CURL_POLL_REMOVE)
		libcurl()->multi_assign(
			transport->multi, socket,
			listener_new(transport->loop, socket, what, on_ready, transport));
	return 0;
}

static int follow_timer(CURLM *multi, long milliseconds, void *data)
{
	struct transport *transport = data;

	timer_set(transport->timer, milliseconds < 0 ? NEVER : clock_now() + milliseconds * MSEC);
	return 0;
}

static size_t receive(char *bytes, size_t size, size_t count, void *data)
{
	struct transport *transport = data;

	transport->too_large = transport->received.length + count > MAX_BODY;
	if (transport->too_large)
		return 0;
	buffer_add(&transport->received, bytes, count);
	return count;
}

static size_t receive_header(char *bytes, size_t size, size_t count, void *data)
{
	struct transport *transport = data;
	AUTO_FREE char *line = text_lower(xstrndup(bytes, count));

	if (text_starts_with(line, "date:")) {
		time_t date = libcurl()->getdate(line + strlen("date:"), NULL);

		transport->date = MAX(date, 0);
	}
	return count;
}

static int on_lookup(void *resolver, void *reserved, void *data)
{
	enter_stage(data, STAGE_LOOKUP, LOOKUP_TIMEOUT);
	return 0;
}

static int prepare_socket(void *data, curl_socket_t socket, curlsocktype purpose)
{
	enter_stage(data, STAGE_HANDSHAKE, HANDSHAKE_TIMEOUT);
	fcntl(socket, F_SETFD, FD_CLOEXEC);
	set_tcp_option(socket, TCP_USER_TIMEOUT, ADDRESS_TIMEOUT_MS);
	/* libcurl has no option for this before 8.9, and the system's default is nine. */
	set_tcp_option(socket, TCP_KEEPCNT, KEEPALIVE_PROBES);
	return CURL_SOCKOPT_OK;
}

static void add_line(struct curl_slist **list, char *line)
{
	*list = must(libcurl()->slist_append(*list, line));
	free(line);
}

static void set_address(struct transport *transport, const struct credentials *credentials,
			const char *path)
{
	CLEANUP(url_clear) struct url server = {};
	AUTO_FREE char *url = xasprintf("%s%s", credentials->server, path);

	/* libcurl verifies the URL's host: put the name there, and route it to the address. */
	if (credentials->server_name && url_split(url, &server)) {
		const char *prefix =
			text_or(strchr(credentials->server + strlen("https://"), '/'), "");

		text_assign(&url, xasprintf("https://%s:%s%s%s", credentials->server_name,
					    server.port, prefix, path));
		add_line(&transport->route, xasprintf("::%s:", server.host));
		add_line(&transport->headers, xasprintf("Host: %s:%s", server.host, server.port));
		libcurl()->easy_setopt(transport->easy, CURLOPT_CONNECT_TO, transport->route);
	}
	libcurl()->easy_setopt(transport->easy, CURLOPT_URL, url);
	libcurl()->easy_setopt(transport->easy, CURLOPT_PROXY, credentials->proxy);
	/* The variables have been read already, in the way that kubectl reads them. */
	libcurl()->easy_setopt(transport->easy, CURLOPT_NOPROXY, "");
}

static void set_pem(CURL *easy, CURLoption option, char *pem)
{
	struct curl_blob blob = { pem, strlen(pem), CURL_BLOB_COPY };

	libcurl()->easy_setopt(easy, option, &blob);
}

static void set_credentials(struct transport *transport, const struct credentials *credentials)
{
	AUTO_FREE char *authority = xasprintf("/proc/self/fd/%d", transport->authority_fd);

	libcurl()->easy_setopt(transport->easy, CURLOPT_CAINFO, authority);
	/* Left alone, this would let any of the system's authorities vouch for the server too. */
	libcurl()->easy_setopt(transport->easy, CURLOPT_CAPATH, NULL);
	libcurl()->easy_setopt(transport->easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
	if (credentials->identity.certificate) {
		set_pem(transport->easy, CURLOPT_SSLCERT_BLOB, credentials->identity.certificate);
		set_pem(transport->easy, CURLOPT_SSLKEY_BLOB, credentials->identity.key);
	}
	if (credentials->identity.token)
		add_line(&transport->headers,
			 xasprintf("Authorization: Bearer %s", credentials->identity.token));
}

static void set_behaviour(struct transport *transport)
{
	CURL *easy = transport->easy;

	/* With HTTP/2, libcurl 7.88 can reuse a connection that is already broken. */
	libcurl()->easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
	libcurl()->easy_setopt(easy, CURLOPT_USERAGENT, "driverlabel/" VERSION);
	libcurl()->easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
	libcurl()->easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
	libcurl()->easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, KEEPALIVE_IDLE_SECONDS);
	libcurl()->easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, KEEPALIVE_INTERVAL_SECONDS);
	libcurl()->easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, prepare_socket);
	libcurl()->easy_setopt(easy, CURLOPT_SOCKOPTDATA, transport);
	libcurl()->easy_setopt(easy, CURLOPT_RESOLVER_START_FUNCTION, on_lookup);
	libcurl()->easy_setopt(easy, CURLOPT_RESOLVER_START_DATA, transport);
#if LIBCURL_VERSION_NUM >= 0x075700
	/* Or a request that times out would wait here for its name look-up to end. */
	libcurl()->easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
	libcurl()->easy_setopt(easy, CURLOPT_ERRORBUFFER, transport->error);
	libcurl()->easy_setopt(easy, CURLOPT_HEADERFUNCTION, receive_header);
	libcurl()->easy_setopt(easy, CURLOPT_HEADERDATA, transport);
	libcurl()->easy_setopt(easy, CURLOPT_WRITEFUNCTION, receive);
	libcurl()->easy_setopt(easy, CURLOPT_WRITEDATA, transport);
}

static void open_multi(struct transport *transport, const struct credentials *credentials)
{
	transport->multi = must(libcurl()->multi_init());
	libcurl()->multi_setopt(transport->multi, CURLMOPT_SOCKETFUNCTION, follow_socket);
	libcurl()->multi_setopt(transport->multi, CURLMOPT_SOCKETDATA, transport);
	libcurl()->multi_setopt(transport->multi, CURLMOPT_TIMERFUNCTION, follow_timer);
	libcurl()->multi_setopt(transport->multi, CURLMOPT_TIMERDATA, transport);

	/* If this fails, so does the request, for want of a CA. */
	transport->authority_fd = memfd_create("authority", MFD_CLOEXEC);
	dprintf(transport->authority_fd, "%s", credentials->authority);
}

void transport_send(struct transport *transport, const struct credentials *credentials,
		    const struct request *request)
{
	if (!transport->multi)
		open_multi(transport, credentials);
	transport->request = request;
	transport->too_large = false;
	transport->date = 0;
	transport->error[0] = '\0';
	transport->easy = must(libcurl()->easy_init());

	set_address(transport, credentials, request->path);
	set_credentials(transport, credentials);
	set_behaviour(transport);
	if (request->header)
		add_line(&transport->headers, xstrdup(request->header));
	if (request->body) {
		add_line(&transport->headers, xstrdup("Expect:"));
		libcurl()->easy_setopt(transport->easy, CURLOPT_POSTFIELDS, request->body);
	}
	if (text_equal(request->verb, "patch"))
		libcurl()->easy_setopt(transport->easy, CURLOPT_CUSTOMREQUEST, "PATCH");
	libcurl()->easy_setopt(transport->easy, CURLOPT_HTTPHEADER, transport->headers);
	/* Unless libcurl says otherwise, the connection is still there. */
	enter_stage(transport, STAGE_EXCHANGE, request->timeout);
	libcurl()->multi_add_handle(transport->multi, transport->easy);
}

struct transport *transport_new(struct event_base *loop)
{
	struct transport *transport = xcalloc(sizeof(*transport));

	transport->loop = loop;
	transport->timer = timer_new(loop, on_timer, transport);
	transport->deadline = timer_new(loop, on_deadline, transport);
	return transport;
}

void transport_reset(struct transport *transport)
{
	if (!transport->multi)
		return;
	end_request(transport);
	libcurl()->multi_cleanup(transport->multi);
	transport->multi = NULL;
	closep(&transport->authority_fd);
	timer_set(transport->timer, NEVER);
}

void transport_free(struct transport *transport)
{
	transport_reset(transport);
	event_clear(&transport->timer);
	event_clear(&transport->deadline);
	free(transport);
}
