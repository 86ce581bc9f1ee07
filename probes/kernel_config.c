/* The options that the kernel was built with, from wherever its distribution keeps them. */
#include <errno.h>
#include <fcntl.h>
#include <sys/utsname.h>

#include "probes/assignments.h"
#include "probes/host.h"

static void list_places(struct strv *places)
{
	struct utsname system;

	uname(&system);

	const char *release = system.release;

	strv_take(places, xasprintf("/boot/config-%s", release));
	strv_take(places, xasprintf("/lib/modules/%s/config", release));
	strv_take(places, xasprintf("/usr/lib/modules/%s/config", release));
	strv_take(places, xasprintf("/usr/lib/ostree-boot/config-%s", release));
	strv_take(places, xasprintf("/usr/lib/kernel/config-%s", release));
	strv_take(places, xasprintf("/usr/src/linux-%s/.config", release));
	strv_take(places, xasprintf("/usr/src/linux-headers-%s/.config", release));
	strv_take(places, xasprintf("/usr/src/kernels/%s/.config", release));
	strv_take(places, xasprintf("/lib/modules/%s/build/.config", release));
	strv_take(places, xasprintf("/lib/kernel/config-%s", release));
	/* Last, since nothing says that it is the running kernel's. */
	strv_add(places, "/usr/src/linux/.config");
}

static void list(const struct inquiry *inquiry, struct fact_set *set)
{
	CLEANUP(strv_clear) struct strv places = {};
	AUTO_FREE char *first_cause = NULL;
	int fd = open("/proc/config.gz", O_RDONLY | O_CLOEXEC);

	list_places(&places);
	for (size_t i = 0; fd < 0 && i < places.count; i++) {
		AUTO_FREE char *cause = NULL;

		fd = host_open(inquiry->host_root, places.items[i], &cause);

		/* /boot is where to look. A pod need not have the rarer places mounted. */
		bool is_fault = i == 0 || fd != -ESTALE;

		if (is_fault && !first_cause)
			first_cause = TAKE(cause);
	}
	if (fd >= 0)
		read_assignments(inquiry, set, fd, "CONFIG_");
	else if (first_cause)
		fact_set_fail(set, "%s", first_cause);
}

const struct source kernel_config_source = { SET_KERNEL_CONFIG, list, .is_feature = true,
					     .lack = LACK_FAILS };
