/*
 * What every probe is given and has to provide. A probe turns wants into one kind of fact. It
 * never fails and never logs: what it cannot read becomes an unknown fact, with the reason.
 */
#pragma once

#include "base/dirwatch.h"
#include "facts/wants.h"

/* Valid during the call that it is passed to. */
struct uevent {
	const char *action;
	const char *subsystem;
	const char *syspath;
	const char *old_syspath; /* after a rename */
	const char *driver;
};

struct prober {
	const char *host_root;
	struct wants wants;
	struct facts facts;
	struct dirwatch *path_watch; /* borrowed; NULL if nobody is listening */
	char *module_directory;
	struct kmod_ctx *kmod;
	struct udev *udev;
};

/* All but `scan` may be NULL. */
struct probe {
	enum fact_kind kind;
	/* Reads everything that is wanted. */
	void (*scan)(struct prober *prober);
	/* Reads what the event names, and says whether that concerned it. */
	bool (*notice)(struct prober *prober, const struct uevent *event);
	/* Reads what changes without an event, and what failed before. The default is a scan. */
	void (*poll)(struct prober *prober);
	/* Whether it caught something half way, which can end with no event; and rereading it. */
	bool (*is_unsettled)(const struct facts *facts);
	void (*settle)(struct prober *prober);
};

extern const struct probe module_probe, device_probe, path_probe, kernel_probe;
