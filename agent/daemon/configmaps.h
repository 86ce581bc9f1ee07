/* Follows the ConfigMaps of --rules-namespace, and hands their rule files to the reloader. */
#pragma once

#include "daemon/reload.h"
#include "kube/mirror.h"
#include "publish/node_writer.h"

/* Start it zeroed, but for the settings, which are borrowed. */
struct configmaps {
	const char *in_namespace;
	struct reloader *reloader;
	const struct node_writer *node_writer; /* to tell a failed list from an outage */

	struct mirror mirror;
	struct event *settle;
	struct log_limit error_log;
};

/* Before the reloader starts: tells it that these rules are still to come. */
void configmaps_announce(struct configmaps *configmaps);
/* The client's credentials must be loaded. */
void configmaps_start(struct configmaps *configmaps, struct client *client);
/* Before the client is cleared. It may never have been started. */
void configmaps_clear(struct configmaps *configmaps);
