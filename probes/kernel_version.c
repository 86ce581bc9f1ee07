/* The kernel's release and its numbers, named as Node Feature Discovery does. */
#include <sys/utsname.h>

#include "base/label.h"
#include "probes/assignments.h"

static void list(const struct inquiry *inquiry, struct fact_set *set)
{
	struct utsname system;

	uname(&system);

	AUTO_FREE char *full = label_value_from(system.release);

	fact_set_put_value(set, "full", full);
	put_version_numbers(set, system.release,
			    (const char *const[]){ "major", "minor", "revision", NULL });
}

const struct source kernel_version_source = { SET_KERNEL_VERSION, list };
