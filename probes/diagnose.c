#include "probes/diagnose.h"

#include <libkmod.h>
#include <unistd.h>

#include "base/file.h"
#include "decide/check.h"
#include "probes/sysfs.h"

static struct kmod_ctx *open_with_host_configuration(const struct prober *prober)
{
	static const char *const places[] = { "etc", "run", "usr/local/lib", "usr/lib", "lib" };
	CLEANUP(strv_clear) struct strv paths = {};

	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		strv_take(&paths, xasprintf("%s/%s/modprobe.d", prober->host_root, places[i]));
	strv_take(&paths, NULL);

	struct kmod_ctx *kmod =
		must(kmod_new(prober->module_directory, (const char *const *)paths.items));

	kmod_set_log_priority(kmod, -1);
	return kmod;
}

static void find_claimants(struct kmod_ctx *kmod, struct device_fact *device)
{
	CLEANUP(readings_clear) struct readings aliases = {};

	sysfs_read_into(&aliases, device->syspath, "modalias");
	/* USB drivers claim interfaces. */
	if (text_equal(device->devtype, "usb_device"))
		sysfs_read_into(&aliases, device->syspath, "*:*/modalias");

	FOREACH(alias, aliases.values) {
		struct kmod_list *list = NULL, *entry;

		if (!alias->value || kmod_module_new_from_lookup(kmod, alias->value, &list) < 0)
			continue;
		kmod_list_foreach(entry, list) {
			struct kmod_module *module = kmod_module_get_module(entry);

			strv_add_unique(&device->claimants, kmod_module_get_name(module));
			kmod_module_unref(module);
		}
		kmod_module_unref_list(list);
	}
}

static bool is_blacklisted(struct kmod_ctx *kmod, struct kmod_module *module)
{
	const char *install = text_or(kmod_module_get_install_commands(module), "");
	/* "install NAME /bin/false" is the usual way to make a blacklisting stick. */
	bool listed = text_ends_with(install, "/false") || text_ends_with(install, "/true");
	struct kmod_config_iter *iterator = must(kmod_config_get_blacklists(kmod));

	while (kmod_config_iter_next(iterator)) {
		/* Names from the kernel's command line keep their dashes. */
		AUTO_FREE char *name =
			text_replace(xstrdup(kmod_config_iter_get_key(iterator)), '-', '_');

		listed |= text_equal(name, kmod_module_get_name(module));
	}
	kmod_config_iter_free_iter(iterator);
	return listed;
}

static void find_file(struct kmod_ctx *kmod, struct module_fact *fact, bool has_index)
{
	struct kmod_module *module;

	if (fact->state != MODULE_ABSENT ||
	    kmod_module_new_from_name(kmod, fact->name, &module) < 0)
		return;
	if (is_blacklisted(kmod, module))
		fact->file = MODULE_FILE_BLACKLISTED;
	else if (has_index)
		fact->file =
			kmod_module_get_path(module) ? MODULE_FILE_INSTALLED : MODULE_FILE_MISSING;
	kmod_module_unref(module);
}

static void diagnose_unbound(struct kmod_ctx *kmod, const struct device_check *check,
			     struct prober *prober)
{
	CLEANUP(candidates_clear)
	struct candidates candidates =
		candidates_find(check, VECTOR_FIND(prober->facts.buses, check->subsystem));

	FOREACH(device, candidates) {
		if ((*device)->drivers.count || (*device)->claimants.count)
			continue;
		find_claimants(kmod, *device);
		FOREACH(name, (*device)->claimants)
			wants_add_module(&prober->wants, *name);
	}
}

void prober_diagnose(struct prober *prober)
{
	struct kmod_ctx *kmod = open_with_host_configuration(prober);
	AUTO_FREE char *index = path_join(prober->module_directory, "modules.dep.bin");
	bool has_index = access(index, R_OK) == 0;
	size_t known = prober->wants.modules.count;

	FOREACH(wanted, prober->wants.buses)
		FOREACH(check, wanted->checks)
			if ((*check)->drivers.count)
				diagnose_unbound(kmod, *check, prober);
	if (prober->wants.modules.count > known)
		module_probe.scan(prober);
	FOREACH(module, prober->facts.modules)
		find_file(kmod, module, has_index);
	kmod_unref(kmod);
}
