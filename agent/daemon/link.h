/*
 * The daemon's tie to the cluster: it waits for credentials, and then keeps the Node, its Events
 * and the rules from ConfigMaps going. It must not move once it has been set up.
 */
#pragma once

#include "daemon/configmaps.h"
#include "daemon/self_report.h"
#include "publish/events.h"

struct link {
	/* Settings, which are borrowed. The two callbacks about the Node are as in node_writer.h.
	 */
	const struct daemon_settings *settings;
	struct reloader *reloader;
	void (*on_name)(void *data, const char *node_name);
	void (*on_recall)(void *data, const struct state *state, const struct strmap *latches);
	void (*on_decision)(void *data, const struct goal *goal);
	void (*on_fatal)(void *data, int err, const char *error);
	void *data;

	struct client client;
	struct node_writer node_writer; /* has no Node until there are credentials */
	struct events events;
	struct configmaps configmaps;
	struct self_report report;
	struct event *connect;
	char *connect_error;
	struct strmap reported_errors; /* by rule file: those that have had their Event */
};

/* Call it before the reloader starts. It makes no request yet. */
void link_init(struct link *link, struct event_base *loop, const struct damper *damper,
	       const struct goal_settings *goal);

/* Call it whenever a standing may have changed. The first call begins to connect. */
void link_advance(struct link *link);
/* Call it when there are new rules. */
void link_report_broken_files(struct link *link);

bool link_is_in_sync(const struct link *link);
/* How things stand, in a few words. The caller frees it. */
char *link_describe(const struct link *link);

/* Runs the loop until all that the agent put on the Node has gone. */
int link_prune(struct link *link, char **error);
void link_clear(struct link *link);
