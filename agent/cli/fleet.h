/* The cluster's Nodes as `status` and `prune --stale` see them: from outside their agents. */
#pragma once

#include "cli/cluster.h"
#include "publish/heartbeat.h"
#include "publish/status.h"

/* It borrows its strings from the JSON that it was read from. */
struct fleet_node {
	json_object *object;
	const char *name;
	json_object *labels;
	const char *owned, *skip, *status; /* the annotations, or NULL */
	struct heartbeat heartbeat;
};

/* False unless the object is a Node with a valid name. */
bool fleet_node_read(json_object *object, struct fleet_node *node);

/* `now` is the API server's time, so that this machine's clock does not matter. */
typedef void fleet_visit_fn(void *data, const struct fleet_node *node, time_t now);

/*
 * Visits the Nodes that the options select, a page at a time, with progress on a terminal. It logs
 * its failure, after which some Nodes have been missed.
 */
bool fleet_visit(struct cluster *cluster, fleet_visit_fn *visit, void *data);

/* "Node" or "Nodes". */
const char *nodes_noun(size_t count);
