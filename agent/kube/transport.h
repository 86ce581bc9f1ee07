/* One kept HTTPS connection that carries one request at a time: libcurl, driven by libevent. */
#pragma once

#include "base/loop.h"
#include "kube/credentials.h"
#include "kube/response.h"

#define REQUEST_TIMEOUT (10 * SEC)

struct request {
	const char *verb; /* get, list, watch, patch or create */
	char *path;
	const char *header; /* Content-Type or Accept, or NULL */
	char *body;
	usec_t timeout;
	/* For a stream: removes from the buffer what it can use. False ends the request. */
	bool (*on_data)(void *data, struct buffer *received);
	void (*on_done)(void *data, const struct response *response);
	void *data;
};

struct transport *transport_new(struct event_base *loop);

/*
 * Copies what it needs, except the request, which must live until on_done. That comes once, from
 * the loop, and may send the next request.
 */
void transport_send(struct transport *transport, const struct credentials *credentials,
		    const struct request *request);

/* Closes the connection. A request in flight ends without its callback. Not from on_data. */
void transport_reset(struct transport *transport);
void transport_free(struct transport *transport);
