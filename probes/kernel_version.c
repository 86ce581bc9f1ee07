/* The kernel's release and its numbers, named as Node Feature Discovery does. */
#include <sys/utsname.h>

#include "base/label.h"
#include "probes/values.h"

/* Spreads the leading numbers of "6.1.0-18" over the names. */
static void put_version_numbers(struct fact_set *set, const char *version, const char *const *names)
{
	for (size_t length; *names && (length = strspn(version, DIGITS)); names++) {
		AUTO_FREE char *number = xstrndup(version, length);
		fact_set_put_value(set, *names, number);
		version += length + (version[length] == '.');
	}
}

static void list(const struct inquiry *inquiry, struct fact_set *set)
{
	struct utsname system;

	uname(&system);

	AUTO_FREE char *full = label_value_from(system.release);

	fact_set_put_value(set, "full", full);
	put_version_numbers(set, system.release, NAMES("major", "minor", "revision"));
}

const struct source kernel_version_source = { SET_KERNEL_VERSION, list, .is_feature = true,
					      .names =
						      NAMES("full", "major", "minor", "revision") };
