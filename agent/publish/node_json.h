/* Nodes on the wire: the request that reads one, and what the server's answers mean. */
#pragma once

#include "kube/client.h"
#include "publish/reconciler.h"

#define NODES_PATH "/api/v1/nodes"

/* For each enum node_part, the member of a Node that it is in. */
extern const char *const part_members[];

/* The caller adds the callback. The name must be a valid Node name. */
struct request node_read_request(const char *name);

/* NULL unless it is a well-formed Node of this name. */
struct node *node_from_json(json_object *object, const char *name);
/* An entry of spec.taints as the key of an output. The caller frees it. */
char *taint_key_and_effect(json_object *taint);

/*
 * `patch` is what was sent, or NULL after a read. Unless the reply is REPLY_OK, *error says why;
 * it is valid as long as the response.
 */
struct reply node_reply(const struct response *response, const char *name,
			const struct patch *patch, const char **error);
