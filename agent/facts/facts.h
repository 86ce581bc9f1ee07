/*
 * What the probes saw. Every fact is known, known to be absent, or unknown with a reason, and the
 * last two are never confused. A zeroed `struct facts` knows nothing; it owns all that it holds.
 */
#pragma once

#include "base/strmap.h"

/* Bits, to say which facts a rule uses and which have changed. */
enum fact_kind {
	FACT_MODULES = 1 << 0,
	FACT_DEVICES = 1 << 1,
	FACT_PATHS = 1 << 2,
	FACT_KERNEL = 1 << 3,
	FACT_ALL = (1 << 4) - 1,
};

/*
 * Named values, such as sysfs attributes. A NULL value was looked for and is absent. A glob is
 * stored as such a name, beside the names that it matched; so "*" says that the list is complete.
 */
struct readings {
	struct strmap values;
	struct strmap errors;
};

/* Borrowed. With both NULL, the value is absent. */
struct reading {
	const char *value;
	const char *error;
};

#define NOT_RECORDED "not among the recorded facts"

bool is_glob(const char *name);
struct reading readings_get(const struct readings *readings, const char *name);
void readings_clear(struct readings *readings);

enum module_state {
	MODULE_ABSENT,
	MODULE_COMING, /* also while its sysfs files are being torn down */
	MODULE_GOING,
	MODULE_LIVE,
	MODULE_BUILTIN,
	MODULE_UNKNOWN,
};

/* Why a module may be absent. Looked up only to explain a verdict. */
enum module_file {
	MODULE_FILE_UNCHECKED,
	MODULE_FILE_MISSING,
	MODULE_FILE_INSTALLED,
	MODULE_FILE_BLACKLISTED,
};

/* Both end with NULL. */
extern const char *const module_state_names[];
extern const char *const module_file_names[];

struct module_fact {
	char *name; /* with '_', never '-' */
	enum module_state state;
	enum module_file file;
	char *error;
	char *version;
	struct readings parameters;
};

struct device_fact {
	char *name;
	char *syspath;
	char *devtype;
	/* Lower-case hex without 0x, of the device or of the hardware behind it. */
	char *vendor, *device;
	struct strv classes; /* for USB: the device's own, then each interface's */
	struct strv drivers;
	char *sriov;	 /* "pf", "vf" or NULL */
	bool is_virtual; /* a class device with no parent */
	struct readings attributes;
	struct strv claimants; /* modules whose aliases match an unbound device */
	unsigned rereads;      /* how often to look again, while a probe may still fail silently */
};

struct bus_fact {
	char *subsystem;
	char *error;
	VECTOR(struct device_fact *) devices; /* sorted by compare_devices() */
};

struct facts {
	VECTOR(struct module_fact) modules; /* sorted by name */
	bool modules_complete;		    /* a module that is not listed is absent */
	char *modules_error;		    /* why the list is not complete */
	VECTOR(struct bus_fact) buses;	    /* sorted by subsystem */
	struct readings paths;		    /* from a pattern to its first match */
	struct strmap polled_paths;	    /* patterns whose changes send no event */
	struct readings kernel_version, kernel_config, os_release;
};

/* Never NULL: an unlisted module is absent or unknown. */
const struct module_fact *facts_module(const struct facts *facts, const char *name);
bool module_is_present(const struct module_fact *module);

/* These find or add. */
struct module_fact *facts_add_module(struct facts *facts, const char *name);
struct bus_fact *facts_add_bus(struct facts *facts, const char *subsystem);

/* Orders pointers to devices by vendor, device ID and name, which makes the IDs an index. */
int compare_devices(const void *a, const void *b);

void device_fact_free(struct device_fact *device);
void bus_fact_clear(struct bus_fact *bus);
void facts_clear_modules(struct facts *facts);
void facts_clear(struct facts *facts);
