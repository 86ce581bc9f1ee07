/* Whether virtual machines can be run. */
#include "probes/values.h"

static void list(const struct inquiry *inquiry, struct fact_set *set)
{
	AUTO_FREE char *number = values_read(set, "/sys/devices/virtual/misc/kvm", "dev");

	values_put_truth(set, "enabled", number);
}

const struct source kernel_kvm_source = { "kernel.kvm", list, .changes_with = "module",
					  .is_feature = true, .names = NAMES("enabled") };
