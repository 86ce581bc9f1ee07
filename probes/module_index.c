#include "probes/module_index.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/worker.h"
#include "probes/host.h"

#define KEPT_FOR (250 * MSEC)
#define MAX_LIST (16 * MIB)
#define MAX_OTHER_KERNELS 16

void kmod_module_unrefp(struct kmod_module **module)
{
	kmod_module_unref(TAKE(*module));
}

static struct kmod_ctx *open_quietly(const char *directory, const char *const *configuration)
{
	worker_reading(directory);

	struct kmod_ctx *kmod = must(kmod_new(directory, configuration));

	kmod_set_log_priority(kmod, -1);
	return kmod;
}

static bool has_file(const struct module_index *index, const char *name)
{
	AUTO_FREE char *path = path_join(index->directory, name);

	return access(path, R_OK) == 0;
}

static void index_open(struct module_index *index, const char *host_root)
{
	static const char *const places[] = { "etc", "run", "usr/local/lib", "usr/lib", "lib" };
	CLEANUP(strv_clear) struct strv paths = {};

	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		strv_take(&paths, xasprintf("%s/%s/modprobe.d", host_root, places[i]));
	strv_take(&paths, NULL);

	index->directory = host_module_directory(host_root);
	index->kmod = open_quietly(index->directory, (const char *const *)paths.items);
	index->has_dependencies = has_file(index, "modules.dep.bin");
	index->has_builtin_index = has_file(index, "modules.builtin.bin");
}

static void index_clear(struct module_index *index)
{
	FOREACH(other, index->others) {
		free(other->release);
		kmod_unref(other->kmod);
	}
	free(index->others.items);
	strmap_clear(&index->builtin);
	kmod_unref(index->kmod);
	free(index->directory);
	*index = (struct module_index){};
}

struct module_index *module_index_get(const char *host_root)
{
	static struct module_index index;
	static usec_t opened_at;
	usec_t now = clock_now();

	if (now - opened_at > KEPT_FOR) {
		index_clear(&index);
		index_open(&index, host_root);
		opened_at = now;
	}
	return &index;
}

/* Each line starts with the path of a module's file. */
static void read_names(const struct module_index *index, const char *file, struct strmap *names)
{
	AUTO_FREE char *path = path_join(index->directory, file);
	CLEANUP(buffer_clear) struct buffer text = {};
	CLEANUP(strv_clear) struct strv lines = {};

	worker_reading(path);
	if (file_read(path, MAX_LIST, &text) == 0)
		strv_split(&lines, text.text, "\n");
	FOREACH(line, lines) {
		(*line)[strcspn(*line, ":")] = '\0';

		char *name = basename(*line);

		name[strcspn(name, ".")] = '\0';
		AUTO_FREE char *normal = text_replace(xstrdup(name), '-', '_');
		if (*name)
			strmap_set(names, normal, name);
	}
}

const struct strmap *module_index_builtin(struct module_index *index)
{
	if (!index->has_read_builtin)
		read_names(index, "modules.builtin", &index->builtin);
	index->has_read_builtin = true;
	return &index->builtin;
}

void module_index_list_installed(const struct module_index *index, struct strmap *names)
{
	read_names(index, "modules.dep", names);
}

static void open_other_kernels(struct module_index *index)
{
	static const char *const no_configuration[] = { NULL };
	AUTO_FREE char *parent = path_parent(index->directory);
	CLEANUP(strv_clear) struct strv releases = {};

	index->has_listed_others = true;
	directory_list(AT_FDCWD, parent, &releases);
	FOREACH(release, releases) {
		AUTO_FREE char *directory = path_join(parent, *release);

		if (text_equal(*release, basename(index->directory)) ||
		    index->others.count == MAX_OTHER_KERNELS)
			continue;
		*VECTOR_PUSH(index->others) =
			(struct other_kernel){ xstrdup(*release),
					       open_quietly(directory, no_configuration) };
	}
}

void module_index_find_elsewhere(struct module_index *index, const char *name,
				 struct strv *releases)
{
	if (!index->has_listed_others)
		open_other_kernels(index);
	FOREACH(other, index->others) {
		CLEANUP(kmod_module_unrefp) struct kmod_module *module = NULL;

		if (kmod_module_new_from_name(other->kmod, name, &module) >= 0 &&
		    kmod_module_get_path(module))
			strv_add(releases, other->release);
	}
}
