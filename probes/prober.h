/*
 * Keeps a store of facts up to date with what is wanted. No call here reads a file: the reads run
 * in helper processes, and a fact is pending until its read has ended or is late.
 */
#pragma once

#include "probes/shelf.h"

struct prober {
	const char *host_root;
	struct event_base *loop;
	struct workers *workers;
	void (*on_change)(void *data); /* a read has ended or is late; may be NULL */
	void *data;
	bool diagnoses; /* also read what changes no verdict, but explains one */

	char *node_name;
	struct wants wants;
	struct facts facts;

	bool is_listening;
	bool gets_uevents;
	struct probe *probes; /* one for each source */
	VECTOR(struct shelf *) shelves;
	VECTOR(struct subject *) perishables; /* sorted by address */
	struct event *recheck;
	usec_t recheck_at;
};

/* It borrows all three, and must not move. */
void prober_init(struct prober *prober, const char *host_root, struct event_base *loop,
		 struct workers *workers);
/* Has the sources watch for changes from now on. Call it before the first wants. */
void prober_listen(struct prober *prober);

/* For the rules that ask which Node this is. The name may be NULL. */
void prober_name_node(struct prober *prober, const char *name);
/* Takes the wants, in place of the last, and starts to read all that they name. */
void prober_want(struct prober *prober, struct wants *wants);
/* Reads everything again. After lost events, nothing that they vouched for is assumed. */
void prober_scan(struct prober *prober, bool events_were_lost);
void prober_notice(struct prober *prober, const struct uevent *event);

/* Both take sorted polls. The first reads those that are missing, and forgets all others. */
void prober_follow(struct prober *prober, const struct polls *polls);
void prober_poll(struct prober *prober, const struct polls *polls);

/* Stores every instance anew, for after the latches have changed. */
void prober_restore(struct prober *prober);

void prober_clear(struct prober *prober);

/* The rest is for the sources. */

/* NULL unless the set is wanted. */
struct shelf *prober_shelf(const struct prober *prober, const char *set);
/* Follows one more instance, until the next wants. */
void prober_want_instance(struct prober *prober, const char *set, const char *name);
/* Reads the subject again after a moment, and then ever more rarely, for this long. */
void prober_recheck(struct prober *prober, struct subject *subject, usec_t duration);
/* Tells the owner that the store may have changed. */
void prober_announce(struct prober *prober);
void prober_note_perishable(struct prober *prober, struct subject *subject);
void prober_drop_perishable(struct prober *prober, struct subject *subject);
