#include "probes/survey.h"

#include <fcntl.h>

#include "base/file.h"
#include "probes/source.h"

static const char *const common_sets[] = {
	SET_MODULES,	     SET_KERNEL_VERSION, SET_OS_RELEASE,	   SET_DEVICES "accel",
	SET_DEVICES "block", SET_DEVICES "drm",	 SET_DEVICES "infiniband", SET_DEVICES "net",
	SET_DEVICES "nvme",  SET_DEVICES "pci",	 SET_DEVICES "usb",
};

/*
 * A list, since nothing in sysfs says whether a read has side effects. It has no serial number or
 * address, so that a recording can be passed on.
 */
static const char *const safe_attributes[][2] = {
	{ "accel", "device/status device/device_type device/driver_ver" },
	{ "apex", "status driver_version" },
	{ "block", "size ro removable queue/rotational queue/dax queue/zoned queue/nr_zones "
		   "queue/logical_block_size queue/scheduler device/model" },
	{ "drm", "device/vbios_version device/mem_info_vram_total" },
	{ "dsa", "state type mode" },
	{ "infiniband", "fw_ver hca_type board_id node_type ports/*/state ports/*/phys_state "
			"ports/*/rate ports/*/link_layer" },
	{ "infiniband_verbs", "ibdev abi_version" },
	{ "net", "operstate carrier speed duplex mtu type device/sriov_numvfs "
		 "device/sriov_totalvfs device/numa_node" },
	{ "nvme", "state model firmware_rev transport" },
	{ "pci", "subsystem_vendor subsystem_device revision numa_node sriov_totalvfs sriov_numvfs "
		 "current_link_speed current_link_width max_link_speed max_link_width "
		 "power/runtime_status iommu_group/type iommu/intel-iommu/version qat/state" },
	{ "usb", "speed version bcdDevice authorized" },
};

static void add_subsystems_in(struct wants *wants, const char *directory)
{
	CLEANUP(strv_clear) struct strv names = {};

	/* The kernel lists these two from memory, so this cannot block. */
	directory_list(AT_FDCWD, directory, &names);
	FOREACH(name, names) {
		AUTO_FREE char *set = device_set_name(*name);

		wants_add_set(wants, set);
	}
}

void survey_add_sets(struct wants *wants, enum breadth survey)
{
	wants->survey = survey;
	for (size_t i = 0; i < ARRAY_SIZE(common_sets); i++)
		wants_add_set(wants, common_sets[i]);
	if (survey != SURVEY_ALL)
		return;
	for (size_t i = 0; i < source_count; i++)
		if (all_sources[i]->list && !text_equal(all_sources[i]->set, SET_DEVICES))
			wants_add_set(wants, all_sources[i]->set);
	add_subsystems_in(wants, "/sys/bus");
	add_subsystems_in(wants, "/sys/class");
}

void survey_add_attributes(const char *subsystem, struct wanted_keys *keys)
{
	CLEANUP(strv_clear) struct strv names = {};

	for (size_t i = 0; i < ARRAY_SIZE(safe_attributes); i++)
		if (text_equal(subsystem, safe_attributes[i][0]))
			strv_split(&names, safe_attributes[i][1], " ");
	FOREACH(name, names)
		wanted_keys_add(keys, *name, true);
}
