/*
 * Carries out the reconciler's decisions on one Node. The daemon lets it follow the Node for ever;
 * the one-shot commands run it until it has finished. It borrows the client and the damper.
 */
#pragma once

#include "kube/watch.h"
#include "publish/reconciler.h"
#include "publish/report.h"

/* A one-shot command gives up after this many in a row. */
#define MAX_FAILURES 3

struct node_writer {
	/* Settings, which may be left zeroed. */
	struct goal_settings settings;
	bool read_only;
	usec_t recheck_interval; /* see struct watch */
	/* Sees the whole Node after each read, before any decision. It may set `read_only`. */
	void (*on_read)(void *data, json_object *node);
	/*
	 * Comes once, before the first decision on the Node, which waits for what it does to the
	 * damper. The latches are those of this boot. It must not call the writer.
	 */
	void (*on_recall)(void *data, const struct state *state, const struct strmap *latches);
	/* What driverlabel/status should say; the writer frees it. The goal has a Node. */
	char *(*describe)(void *data, const struct goal *goal);
	void (*on_decision)(void *data, const struct goal *goal);
	void (*on_written)(void *data, const struct patch *patch); /* see each change's `landed` */
	void *data;

	const struct damper *damper;
	struct client *client;
	struct node_name name;
	struct reconciler reconciler;
	struct strmap first_labels;
	bool has_first_labels;
	bool has_recalled;
	struct channel *channel;
	struct event *timer;
	struct watch watch;
	char *watch_subject, *watch_selector;
	bool following;

	char *error; /* why the last request failed; NULL after one that did not */
	bool missing;
	unsigned failures; /* in a row */
	struct report report;
	struct log_limit error_log;
};

enum sync_result {
	SYNC_DONE,
	SYNC_REFUSED, /* all that could land has landed */
	SYNC_MISSING,
	SYNC_FAILED,
};

/* Leaves the settings as they are. */
void node_writer_init(struct node_writer *node_writer, struct client *client,
		      const struct damper *damper);
/* Takes the name, and forgets any earlier Node. No request may be in flight. */
void node_writer_set_node(struct node_writer *node_writer, struct node_name name);

/* Starts or stops watching the Node. */
void node_writer_follow(struct node_writer *node_writer, bool follow);
/* Call it whenever a standing may have changed. */
void node_writer_advance(struct node_writer *node_writer);

/* Runs the loop until there is nothing more to try. Unless it is done, `error` says why. */
enum sync_result node_writer_finish(struct node_writer *node_writer, usec_t timeout);

/* What the Node should look like now. The caller clears it. */
struct goal node_writer_goal(struct node_writer *node_writer);

void node_writer_clear(struct node_writer *node_writer);
