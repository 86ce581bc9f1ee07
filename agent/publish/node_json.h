/* Nodes on the wire: the requests that read and write them, and what the answers mean. */
#pragma once

#include "kube/client.h"
#include "publish/reconciler.h"

/* The caller adds the callback. Names must be valid Node names. */
struct request node_read_request(const char *name);
struct request node_write_request(const struct node *node, const struct patch *patch);

/* NULL unless it is a well-formed Node of this name. */
struct node *node_from_json(json_object *object, const char *name);

/* Unless the reply is REPLY_OK, *error says why; it is valid as long as the response. */
struct reply node_reply(const struct response *response, const char *name, const char **error);
