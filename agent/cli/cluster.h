/* A one-shot command's dealings with the cluster. These log their own failures. */
#pragma once

#include "cli/command.h"
#include "publish/node_writer.h"

struct cluster {
	const struct options *options;
	struct event_base *loop;
	struct client client;
	struct node_writer node_writer;
};

/* The caller clears the cluster, after a failure too. The damper is borrowed. */
enum exit_code cluster_open(struct cluster *cluster, const struct options *options,
			    const struct damper *damper);
/* Syncs or prunes the node_writer's Node; with --dry-run, prints what that would change. */
enum exit_code cluster_settle(struct cluster *cluster, enum sync_result *result);
/* Gives the node_writer the name of this machine's own Node. */
enum exit_code cluster_find_own_node(struct cluster *cluster);
void cluster_clear(struct cluster *cluster);
