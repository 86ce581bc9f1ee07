/*
 * An instance that the prober follows. Its properties and each of its readings have a task of
 * their own, so that a late one leaves the others known. The store gets them put together.
 */
#pragma once

#include "probes/task.h"

struct detail;

struct subject {
	char *name;
	const char *set; /* borrowed */
	struct task describe;
	struct instance *described; /* NULL before the first read, and if it does not exist */
	bool distrusts_store;	    /* events were lost, so the next read must assume nothing */
	bool awaits_event;	    /* for its source, which knows that a read may mislead */
	usec_t awaits_event_until;  /* it counts from the first read that did */
	VECTOR(struct detail *) details;
	usec_t recheck_at, recheck_delay, recheck_until;
};

struct subject *subject_new(struct probe *probe, const char *set, const char *name);
/* It leaves the store too. */
void subject_free(struct subject *subject);
/* Whether it is known not to exist, so that it can be freed. */
bool subject_is_gone(const struct subject *subject);

/* Until its first read has ended, it is in the store as pending. */
void subject_expect(struct subject *subject);

/*
 * Takes new properties, for what an event says and no read could. Whatever was read before the
 * event, or is being read, is thrown away.
 */
void subject_replace(struct subject *subject, struct instance *properties);
/* Stores it anew without reading anything. */
void subject_restore(struct subject *subject);

bool subject_follows(const struct subject *subject, enum place place, const char *key);

/* Reads one thing again: in any case, or only if the store has no value for it. */
void subject_poll(struct subject *subject, const struct polled *poll, bool only_if_missing);

/*
 * What can change with no event, and is not among the polls, turns pending. So when it next
 * matters it is read afresh, and a value that has gone stale meanwhile decides nothing.
 */
void subject_forget_unpolled(struct subject *subject, const struct polls *polls);
bool subject_is_perishable(const struct subject *subject);
