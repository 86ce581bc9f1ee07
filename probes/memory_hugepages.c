/* How many huge pages of each size are set aside. */
#include "probes/values.h"

/* From "hugepages-2048kB" to "hugepages-2Mi", as Kubernetes names the resource. */
static char *name_size(const char *directory)
{
	unsigned long long size = strtoull(strrchr(directory, '-') + 1, NULL, 10);
	const char *unit = "KMG";

	for (; unit[1] && size && size % 1024 == 0; unit++)
		size /= 1024;
	return xasprintf("hugepages-%llu%ci", size, *unit);
}

static void list(const struct inquiry *inquiry, struct fact_set *set)
{
	CLEANUP(strv_clear) struct strv sizes = {};
	bool any = false;

	values_list(set, "/sys/kernel/mm/hugepages", "hugepages-*kB", &sizes);
	FOREACH(size, sizes) {
		AUTO_FREE char *name = name_size(*size);
		AUTO_FREE char *count = values_read(set, *size, "nr_hugepages");

		fact_set_put_value(set, name, count);
		any |= count && !text_equal(count, "0");
	}
	values_put_truth(set, "enabled", any);
	set->polled = true;
}

const struct source memory_hugepages_source = { "memory.hugepages", list, .is_feature = true,
						.names = NAMES("enabled", "hugepages-*") };
