#include "probes/host.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

/* openat2() gives up when a rename or a mount anywhere races with a "..". */
#define RESOLVE_TRIES 8

int host_open(const char *root, const char *path, int flags)
{
	struct open_how how = { .flags = (unsigned)flags | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	int fd, tries = 0;

	if (text_equal(root, "/")) {
		fd = open(path, flags | O_CLOEXEC);
		return fd < 0 ? -errno : fd;
	}

	CLEANUP(closep) int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);

	/* Without its root, a file is not known to be absent. */
	if (root_fd < 0)
		return errno == ENOENT || errno == ENOTDIR ? -ESTALE : -errno;
	do
		fd = (int)syscall(__NR_openat2, root_fd, path, &how, sizeof(how));
	while (fd < 0 && errno == EAGAIN && ++tries < RESOLVE_TRIES);
	return fd < 0 ? -errno : fd;
}

char *host_module_directory(const char *root)
{
	struct utsname system;

	uname(&system);

	AUTO_FREE char *classic = xasprintf("%s/lib/modules/%s", root, system.release);

	return access(classic, F_OK) == 0
		       ? TAKE(classic)
		       : xasprintf("%s/usr/lib/modules/%s", root, system.release);
}
