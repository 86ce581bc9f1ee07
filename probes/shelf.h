/* A set that the prober follows: the task that lists it, and its subjects. */
#pragma once

#include "probes/subject.h"

struct departure {
	char *name;
	usec_t at;
};

struct shelf {
	char *set;
	struct task list;
	struct strv names;		     /* for the inquiry that is being made */
	VECTOR(struct subject *) subjects;   /* sorted by name */
	VECTOR(struct departure) departures; /* the recent ones, oldest first */
};

struct shelf *shelf_new(struct probe *probe, const char *set);
/* The set leaves the store too. */
void shelf_free(struct shelf *shelf);

/* Drops what the prober's new wants leave out. What they add is pending until a scan. */
void shelf_adapt(struct shelf *shelf);
/* Reads everything again. */
void shelf_scan(struct shelf *shelf);
/* Reads the list again, unless that is under way. */
void shelf_poll(struct shelf *shelf);
/* Events were lost, so the next scan must assume nothing that earlier ones told. */
void shelf_distrust(struct shelf *shelf);

struct subject *shelf_find(const struct shelf *shelf, const char *name);
/* Adds it if need be. NULL if no rule could care about an instance of this name. */
struct subject *shelf_follow(struct shelf *shelf, const char *name);
/* For an instance that an event says has gone, whatever a read may still find of it. */
void shelf_remove(struct shelf *shelf, const char *name);

/* Starts the rechecks that are due, and frees subjects that are gone. Returns when to call again.
 */
usec_t shelf_recheck(struct shelf *shelf, usec_t now);
