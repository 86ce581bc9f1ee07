/*
 * Kubernetes Events for the rules whose labels came or went. They have a connection of their own
 * and a rate limit, and they may be dropped: no label ever waits for one.
 */
#pragma once

#include "kube/client.h"
#include "publish/patch.h"

struct node_event {
	char *about; /* a rule's name, or a file's */
	char *body;
};

struct events {
	const char *node; /* borrowed */
	struct channel *channel;
	struct event *timer;
	VECTOR(struct node_event) queue; /* the first is the one in flight */
	bool sending;
	usec_t waiting_since; /* when the queue was last empty */
	usec_t quiet_at;
	usec_t debt; /* each Event pushes this time further ahead */
	uint64_t seed;
	struct log_limit log;
};

void events_init(struct events *events, struct client *client, const char *node);
/* Queues an Event for each rule that the landed changes show a transition of. */
void events_add(struct events *events, const struct patch *patch);
/* Queues a warning about a rule file. */
void events_add_broken(struct events *events, const char *path, const char *error);
void events_clear(struct events *events);
