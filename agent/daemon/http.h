/*
 * Just enough HTTP for probes and scrapes: one GET on each connection. libevent's own server has
 * no limit on connections, so a client could use up the descriptors that the probes need.
 */
#pragma once

#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"

struct http_server {
	/* Fills in the body, which is plain text, and returns 200, 404 or 503. */
	int (*answer)(void *data, const char *path, struct buffer *body);
	void *data;

	struct event_base *loop;
	VECTOR(struct event *) listeners;
	VECTOR(struct http_client *) clients; /* oldest first */
	struct event *resume;		      /* ends a pause in listening */
	struct log_limit accept_log;
};

/*
 * Set the first two members before this. The address is HOST:PORT, [IPV6]:PORT, or :PORT for
 * every address; a malformed one gives -EINVAL.
 */
int http_listen(struct http_server *server, struct event_base *loop, const char *address,
		char **error);
void http_clear(struct http_server *server);
