/* Kernel modules, through libkmod: their state, running version and parameters. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "probes/module_findings.h"
#include "probes/module_index.h"
#include "probes/prober.h"
#include "probes/sysfs.h"

#define MAX_LIST (4 * MIB)
/* A module whose init fails leaves without any event. After this long, polling takes over. */
#define TRANSIT_TIME (10 * SEC)

enum state {
	STATE_ABSENT,
	STATE_COMING,
	STATE_GOING,
	STATE_LIVE,
	STATE_BUILTIN
};

static const char *const state_names[] = {
	[STATE_COMING] = MODULE_COMING,
	[STATE_GOING] = MODULE_GOING,
	[STATE_LIVE] = MODULE_LIVE,
	[STATE_BUILTIN] = MODULE_BUILTIN,
};

static int is_in_proc_modules(const char *name)
{
	CLEANUP(buffer_clear) struct buffer list = {};
	AUTO_FREE char *line = xasprintf("\n%s ", name);

	buffer_add(&list, "\n", 1);

	int err = file_read("/proc/modules", MAX_LIST, &list);

	/* A kernel without module support has no such file; ProcSubset=pid hides all of them. */
	if (err == -ENOENT && access("/proc/version", F_OK) == 0)
		return 0;
	return err ? err : strstr(list.text, line) != NULL;
}

/*
 * libkmod answers COMING for any directory whose initstate it cannot open. That is also what it
 * sees of a module being unloaded, and of a built-in one when /lib/modules is missing.
 */
static int resolve_coming(const char *name, const char *directory)
{
	AUTO_FREE char *initstate = path_join(directory, "initstate");
	CLEANUP(closep) int fd = open(initstate, O_RDONLY | O_CLOEXEC);
	struct stat before, after;

	if (fd >= 0)
		return STATE_COMING;
	if (errno != ENOENT)
		return -errno;
	if (stat(directory, &before) < 0)
		return STATE_COMING;

	int listed = is_in_proc_modules(name);

	if (listed)
		return listed < 0 ? listed : STATE_COMING;
	/* Only a built-in module's directory outlives a look at a list that lacks the module. */
	return stat(directory, &after) == 0 && after.st_ino == before.st_ino ? STATE_BUILTIN
									     : STATE_COMING;
}

/* An enum state, or a negative errno. */
static int read_state(struct module_index *index, const char *name, const char *directory)
{
	/* A module object remembers; a new one reads the index and sysfs again. */
	CLEANUP(kmod_module_unrefp) struct kmod_module *module = NULL;
	int err = kmod_module_new_from_name(index->kmod, name, &module);

	worker_reading(directory);

	int state = err < 0 ? err : kmod_module_get_initstate(module);

	switch (state) {
	case KMOD_MODULE_BUILTIN:
		return STATE_BUILTIN;
	case KMOD_MODULE_LIVE:
		return STATE_LIVE;
	case KMOD_MODULE_COMING:
		return resolve_coming(name, directory);
	case KMOD_MODULE_GOING:
	case -ENODEV: /* initstate went away between open and read */
	case -EINVAL:
		return STATE_GOING;
	case -ENOENT:
		if (!index->has_builtin_index && strmap_has(module_index_builtin(index), name))
			return STATE_BUILTIN;
		return STATE_ABSENT;
	default:
		return state;
	}
}

/* Not all that has a directory in sysfs is in modules.builtin; such a module has none. */
static const char *spelling_of(const struct inquiry *inquiry, enum state state)
{
	if (state == STATE_LIVE)
		return inquiry->name;
	return strmap_get(module_index_builtin(module_index_get(inquiry->host_root)),
			  inquiry->name);
}

static bool describe(const struct inquiry *inquiry, struct instance *module)
{
	struct readings *properties = &module->readings[PLACE_PROPERTY];
	AUTO_FREE char *directory = path_join(SYS_MODULE, module->name);
	AUTO_FREE char *version = NULL;

	module->doubt.cause = sysfs_distrust(SYS_MODULE);
	if (module->doubt.cause)
		return true;

	int state = read_state(module_index_get(inquiry->host_root), module->name, directory);
	int err = MIN(state, 0);

	/* Not kmod_module_get_info(): the file on disk may not be what runs. */
	if (state == STATE_LIVE || state == STATE_BUILTIN)
		err = sysfs_read(directory, "version", &version);
	if (err) {
		module->doubt.cause =
			xasprintf("%s or /proc/modules: %s", directory, strerror(-err));
		return true;
	}
	if (state != STATE_ABSENT)
		readings_set(properties, MODULE_STATE, state_names[state]);
	if (version)
		readings_set(properties, MODULE_VERSION, version);
	if (state == STATE_LIVE || state == STATE_BUILTIN)
		readings_set(properties, MODULE_LISTED_AS, spelling_of(inquiry, state));
	module->polled = state == STATE_COMING || state == STATE_GOING;
	return true;
}

static void read_detail(const struct inquiry *inquiry, struct instance *module)
{
	AUTO_FREE char *parameters = xasprintf(SYS_MODULE "/%s/parameters", module->name);

	if (inquiry->place == PLACE_ATTRIBUTE)
		sysfs_read_into(&module->readings[PLACE_ATTRIBUTE], parameters, inquiry->key, NULL);
	else
		module_read_finding(inquiry, &module->readings[PLACE_FINDING]);
}

static void list(const struct inquiry *inquiry, struct fact_set *set)
{
	struct module_index *index = module_index_get(inquiry->host_root);
	AUTO_FREE char *distrust = sysfs_distrust(SYS_MODULE);
	CLEANUP(strv_clear) struct strv present = {};
	CLEANUP(strmap_clear) struct strmap installed = {};
	int err = directory_list(AT_FDCWD, SYS_MODULE, &present);

	if (err)
		fact_set_fail(set, SYS_MODULE ": %s", strerror(-err));
	else if (distrust)
		fact_set_fail(set, "%s", distrust);
	FOREACH(name, present)
		fact_set_put_value(set, *name, NULL);
	FOREACH(name, *module_index_builtin(index))
		fact_set_put_value(set, name->key, NULL);
	if (inquiry->survey == SURVEY_ALL)
		module_index_list_installed(index, &installed);
	FOREACH(name, installed)
		fact_set_put_value(set, name->key, NULL);
}

static void add_keys(struct probe *probe, const char *set, const struct instance *module,
		     enum place place, struct wanted_keys *keys)
{
	enum breadth survey = probe->prober->wants.survey;
	const char *state = instance_property(module, MODULE_STATE);

	if (place == PLACE_ATTRIBUTE && survey && state)
		wanted_keys_add(keys, "*", true);
	if (place != PLACE_FINDING)
		return;
	if (!state && probe->prober->diagnoses)
		wanted_keys_add(keys, MODULE_FILE, true);
	if (state && survey)
		wanted_keys_add(keys, MODULE_OUT_OF_TREE, true);
	if (state && survey == SURVEY_ALL)
		wanted_keys_add(keys, MODULE_MATCHES_DISK, true);
}

static void received(struct probe *probe, const char *set, struct instance *module)
{
	struct subject *subject = shelf_find(prober_shelf(probe->prober, set), module->name);
	const struct instance *before = facts_find(&probe->prober->facts, set, module->name);

	if (module->polled && !(before && before->polled))
		prober_recheck(probe->prober, subject, TRANSIT_TIME);
}

static void notice(struct probe *probe, const struct uevent *event)
{
	struct shelf *shelf = prober_shelf(probe->prober, SET_MODULES);

	if (!shelf || !text_equal(event->subsystem, "module"))
		return;

	struct subject *subject = shelf_follow(shelf, basename(event->syspath));

	if (!subject)
		return;
	if (!text_equal(event->action, "remove")) {
		task_run(&subject->describe);
		return;
	}
	/* A read would only mislead: the directory is still there, half taken apart. */
	subject_replace(subject, instance_new(subject->name));
}

const struct source module_source = {
	.set = SET_MODULES,
	.list = list,
	.describe = describe,
	.read = read_detail,
	.notice = notice,
	.received = received,
	.add_keys = add_keys,
};
