/* The compression unit of POWER processors. */
#include <unistd.h>

#include "probes/values.h"

static void list(const struct inquiry *inquiry, struct fact_set *set)
{
	if (access("/sys/devices/vio/ibm,compression-v1/nx_gzip_caps", F_OK) == 0)
		values_put_truth(set, "nx_gzip", true);
}

const struct source cpu_coprocessor_source = { "cpu.coprocessor", list, .is_feature = true,
					       .names = NAMES("nx_gzip") };
