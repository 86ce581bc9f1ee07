/* Whether SELinux enforces its policy. */
#include "probes/values.h"

static void list(const struct inquiry *inquiry, struct fact_set *set)
{
	AUTO_FREE char *enforces = values_read_host(inquiry, set, "/sys/fs/selinux/enforce");

	values_put_truth(set, "enabled", text_equal(enforces, "1"));
	set->polled = enforces;
}

const struct source kernel_selinux_source = { "kernel.selinux", list, .is_feature = true,
					      .names = NAMES("enabled") };
