/*
 * Requests with current credentials. The client rereads files that have changed and runs the exec
 * plugin when it must. Each channel is a connection of its own, so none can hold up another.
 */
#pragma once

#include "base/log.h"
#include "kube/discovery.h"
#include "kube/transport.h"

struct tally {
	char *name;
	uint64_t count;
};

struct tallies {
	struct tally *items; /* sorted by name */
	size_t count;
};

struct client {
	struct event_base *loop;
	struct credential_source source;
	struct credentials credentials;
	unsigned generation; /* a connection made with older credentials is not used again */
	bool refused;	     /* the server answered 401 to them */
	struct log_limit reload_log;

	struct plugin_run *plugin;
	time_t expires;
	struct event *renewal;

	VECTOR(struct channel *) channels;
	struct tallies requests; /* by verb */
	struct tallies errors;	 /* by HTTP code; "none" if there was no answer */
};

/* The strings are borrowed, and may be NULL. */
void client_init(struct client *client, struct event_base *loop, const char *kubeconfig,
		 const char *context);
/* It must have succeeded once before the first request. See credentials.h for its failures. */
int client_load_credentials(struct client *client, char **error);
/* Also frees the channels. */
void client_clear(struct client *client);

struct channel *channel_new(struct client *client);
/* One at a time. Takes the request's path and body. on_done comes once, from the loop. */
void channel_send(struct channel *channel, struct request request);
/* Closes the connection. A request in flight ends without its callback. Not from on_data. */
void channel_reset(struct channel *channel);
