#include "probes/module_findings.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/worker.h"
#include "probes/module_index.h"
#include "probes/sysfs.h"

#define MAX_BUILDS_KEPT 64

struct query {
	const char *name;
	const char *state; /* NULL if it is absent */
	char *directory;   /* in sysfs */
	struct module_index *index;
	struct kmod_module *module;
	struct readings *findings;
};

/* What tells one build of a module from another. Either may be NULL. */
struct build {
	char *file; /* its path, inode, size and time */
	char *version, *source_version;
};

static void set_flag(const struct query *query, const char *key, bool value)
{
	readings_set(query->findings, key, value ? "true" : "false");
}

static bool lists_module(const char *list, const char *name)
{
	AUTO_FREE char *normal = text_replace(xstrdup(list), '-', '_');
	CLEANUP(strv_clear) struct strv names = {};

	strv_split(&names, normal, ",");
	return strv_contains(&names, name);
}

/* libkmod knows modprobe.blacklist=, but not the kernel's own module_blacklist=. */
static bool is_barred_by_kernel(const char *name)
{
	static const char option[] = "module_blacklist=";
	static struct buffer line;
	CLEANUP(strv_clear) struct strv words = {};

	if (!line.text)
		file_read("/proc/cmdline", MIB, &line);
	strv_split(&words, line.text, " \n");
	FOREACH(word, words)
		if (text_starts_with(*word, option) && lists_module(*word + strlen(option), name))
			return true;
	return false;
}

static bool is_blacklisted(const struct query *query)
{
	const char *install = text_or(kmod_module_get_install_commands(query->module), "");
	/* "install NAME /bin/false" is the usual way to make a blacklisting stick. */
	bool listed = text_ends_with(install, "/false") || text_ends_with(install, "/true");
	struct kmod_config_iter *iterator = must(kmod_config_get_blacklists(query->index->kmod));

	/* Names from the kernel's command line keep their dashes. */
	while (kmod_config_iter_next(iterator))
		listed |= lists_module(kmod_config_iter_get_key(iterator), query->name);
	kmod_config_iter_free_iter(iterator);
	return listed || is_barred_by_kernel(query->name);
}

/* Returns what it stored: NULL if that cannot be told. */
static const char *find_file(const struct query *query)
{
	const char *file = NULL;

	if (is_blacklisted(query))
		file = MODULE_FILE_BLACKLISTED;
	else if (query->index->has_dependencies)
		file = kmod_module_get_path(query->module) ? MODULE_FILE_INSTALLED
							   : MODULE_FILE_MISSING;
	readings_set(query->findings, MODULE_FILE, file);
	if (!file || text_equal(file, MODULE_FILE_MISSING)) {
		CLEANUP(strv_clear) struct strv releases = {};

		module_index_find_elsewhere(query->index, query->name, &releases);
		FOREACH(release, releases)
			readings_add(query->findings, MODULE_OTHER_KERNELS, *release);
	}
	return file;
}

static void doubt_without_index(const struct query *query, const char *key)
{
	AUTO_FREE char *cause =
		xasprintf("%s has no modules.dep.bin; mount the host's /lib/modules, or run depmod",
			  query->index->directory);

	readings_set_unknown(query->findings, key, cause);
}

static bool loading_is_disabled(void)
{
	AUTO_FREE char *disabled = NULL;

	sysfs_read("/proc/sys/kernel", "modules_disabled", &disabled);
	return text_equal(disabled, "1");
}

static void find_loadable(const struct query *query)
{
	if (query->state && !text_equal(query->state, MODULE_GOING)) {
		set_flag(query, MODULE_LOADABLE, true);
		return;
	}

	const char *file = find_file(query);

	if (file)
		set_flag(query, MODULE_LOADABLE,
			 text_equal(file, MODULE_FILE_INSTALLED) && !loading_is_disabled());
	else
		doubt_without_index(query, MODULE_LOADABLE);
}

static void find_out_of_tree(const struct query *query)
{
	AUTO_FREE char *taint = NULL;
	int err = sysfs_read(query->directory, "taint", &taint);

	if (err)
		readings_set_unknown(query->findings, MODULE_OUT_OF_TREE, strerror(-err));
	else
		set_flag(query, MODULE_OUT_OF_TREE, taint && strchr(taint, 'O'));
}

static int read_build(struct kmod_module *module, struct build *build)
{
	struct kmod_list *list = NULL, *entry;
	int err = kmod_module_get_info(module, &list);

	kmod_list_foreach(entry, list) {
		const char *key = kmod_module_info_get_key(entry);
		const char *value = kmod_module_info_get_value(entry);

		if (text_equal(key, "version"))
			text_assign(&build->version, text_trim(xstrdup(value)));
		else if (text_equal(key, "srcversion"))
			text_assign(&build->source_version, xstrdup(value));
	}
	kmod_module_info_free_list(list);
	return MIN(err, 0);
}

/* A vendor's module can be 100 MB once unpacked, so each file is opened only once. */
static int find_build(struct kmod_module *module, const struct stat *status,
		      const struct build **found)
{
	static struct build kept[MAX_BUILDS_KEPT];
	static size_t next;
	AUTO_FREE char *file = xasprintf("%s %ju %jd %jd.%ld", kmod_module_get_path(module),
					 (uintmax_t)status->st_ino, (intmax_t)status->st_size,
					 (intmax_t)status->st_ctim.tv_sec, status->st_ctim.tv_nsec);

	for (size_t i = 0; i < MAX_BUILDS_KEPT; i++) {
		*found = &kept[i];
		if (text_equal(kept[i].file, file))
			return 0;
	}

	struct build *build = &kept[next++ % MAX_BUILDS_KEPT];

	free(TAKE(build->file));
	free(TAKE(build->version));
	free(TAKE(build->source_version));

	int err = read_build(module, build);

	build->file = err ? NULL : TAKE(file);
	*found = build;
	return err;
}

static void compare_builds(const struct query *query, const struct build *on_disk)
{
	AUTO_FREE char *version = NULL, *source_version = NULL;

	sysfs_read(query->directory, "version", &version);
	sysfs_read(query->directory, "srcversion", &source_version);
	if (on_disk->version)
		readings_set(query->findings, MODULE_DISK_VERSION, on_disk->version);

	bool same = text_equal(version, on_disk->version) &&
		    text_equal(source_version, on_disk->source_version);

	if (same && !version && !source_version)
		readings_set_unknown(query->findings, MODULE_MATCHES_DISK,
				     "it has neither a version nor a srcversion to compare");
	else
		set_flag(query, MODULE_MATCHES_DISK, same);
}

static void find_matches_disk(const struct query *query)
{
	const char *path = kmod_module_get_path(query->module);
	const struct build *on_disk = NULL;
	struct stat status;

	if (!text_equal(query->state, MODULE_LIVE)) {
		set_flag(query, MODULE_MATCHES_DISK, text_equal(query->state, MODULE_BUILTIN));
		return;
	}
	if (!query->index->has_dependencies) {
		doubt_without_index(query, MODULE_MATCHES_DISK);
		return;
	}
	if (!path) {
		readings_set_unknown(query->findings, MODULE_MATCHES_DISK,
				     "it is not installed for this kernel, so there is no file to "
				     "compare it with");
		return;
	}
	worker_reading(path);

	int err = stat(path, &status) < 0 ? -errno : find_build(query->module, &status, &on_disk);
	AUTO_FREE char *cause = err ? xasprintf("%s: %s", path, strerror(-err)) : NULL;

	if (err || !on_disk)
		readings_set_unknown(query->findings, MODULE_MATCHES_DISK, cause);
	else
		compare_builds(query, on_disk);
}

void module_read_finding(const struct inquiry *inquiry, struct readings *findings)
{
	AUTO_FREE char *directory = path_join(SYS_MODULE, inquiry->name);
	struct module_index *index = module_index_get(inquiry->host_root);
	CLEANUP(kmod_module_unrefp) struct kmod_module *module = NULL;
	int err = kmod_module_new_from_name(index->kmod, inquiry->name, &module);
	const char *state = instance_property(inquiry->previous, MODULE_STATE);
	const struct query query = { inquiry->name, state, directory, index, module, findings };

	if (err < 0)
		readings_set_unknown(findings, inquiry->key, strerror(-err));
	else if (text_equal(inquiry->key, MODULE_LOADABLE))
		find_loadable(&query);
	else if (text_equal(inquiry->key, MODULE_OUT_OF_TREE))
		find_out_of_tree(&query);
	else if (text_equal(inquiry->key, MODULE_MATCHES_DISK))
		find_matches_disk(&query);
	else
		find_file(&query);
}
