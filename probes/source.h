/*
 * A source of facts. Each is one file that defines a `struct source`, and one row in sources.c.
 *
 * Its readers run in a helper process, where they may block. They never fail and never log: what
 * they cannot read becomes an unknown fact, with the cause. Its hooks run on the event loop, and
 * so read no file.
 */
#pragma once

#include "facts/wants.h"

/* What a reader is asked. All of it is borrowed. */
struct inquiry {
	const char *host_root;
	enum breadth survey;
	const char *node_name; /* or NULL */
	const char *set;
	const struct strv *names; /* to list: the only ones that are wanted, or NULL for all */
	const char *name;	  /* of the instance */
	const struct instance *previous; /* what the store has of it, or NULL */
	enum place place;		 /* of the reading, as is the key */
	const char *key;
	int lent; /* a copy of probe.lent, or -1 */
};

/* Valid during the call that it is passed to. What an event does not have is NULL. */
struct uevent {
	const char *action;
	const char *subsystem;
	const char *syspath;
	const char *old_syspath; /* after a rename */
	const char *driver;
	const char *error_event; /* a step of PCI error recovery */
	const char *wedged;	 /* what it would take to revive a GPU */
};

/* A source at work. */
struct probe {
	const struct source *source;
	struct prober *prober;
	void *state; /* the source's own */
	int lent;    /* a descriptor that its readers get a copy of, or -1 */
};

/* Most sources need only a set and `list`. */
struct source {
	const char *set; /* with a final slash, every set whose name starts so */

	/* Fills in the set. If there is a `describe`, only the instances' names count. */
	void (*list)(const struct inquiry *inquiry, struct fact_set *set);
	/* It is listed again after each uevent of this subsystem; or NULL. */
	const char *changes_with;

	/* Whether NodeFeatureRules can use it, as the feature that the set is named after. */
	bool is_feature;
	enum lack lack;
	bool has_flags; /* it has members with no value */
	const char *const
		*names; /* globs for those that have one, ending with NULL; NULL for any */

	/* Fills in the properties of one instance. False if there is no such thing. */
	bool (*describe)(const struct inquiry *inquiry, struct instance *instance);
	/* Adds a finding or an attribute, or settles a property that `describe` left pending. */
	void (*read)(const struct inquiry *inquiry, struct instance *instance);

	/* For an agent that listens: to set up its state, descriptors and timers, and to free them.
	 */
	void (*start)(struct probe *probe);
	void (*stop)(struct probe *probe);
	/* Gets every uevent. */
	void (*notice)(struct probe *probe, const struct uevent *event);
	/* Gets what `describe` or `read` gave, and may change it. */
	void (*received)(struct probe *probe, const char *set, struct instance *instance);
	/* Gets an instance on its way into the store, and may add what only events can tell. */
	void (*amend)(struct probe *probe, const char *set, struct instance *instance);
	/* An instance is no longer followed. */
	void (*dropped)(struct probe *probe, const char *set, const char *name);
	/* Adds what no rule asks for, but a recording or an explanation does. */
	void (*add_keys)(struct probe *probe, const char *set, const struct instance *instance,
			 enum place place, struct wanted_keys *keys);
	/* Names the instances that one fault would hang together. By default, they all would. */
	char *(*lane)(const char *name);
};

extern const struct source *const all_sources[];
extern const size_t source_count;

/* The index of the set's source, or -1 for a set that comes from the rules themselves. */
int source_find(const char *set);
