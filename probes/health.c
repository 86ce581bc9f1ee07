#include "probes/health.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <strings.h>
#include <unistd.h>

#include "base/file.h"
#include "base/worker.h"
#include "facts/names.h"
#include "probes/sysfs.h"

#define HEX "[0-9a-f]"
#define PCI_ADDRESS HEX HEX HEX HEX "*:" HEX HEX ":" HEX HEX ".[0-7]"

/* A healthy virtual function has ffff for its IDs, so the class must be among the bytes. */
#define IDENTITY_BYTES 12

/* The first function on the path is the root port, and the last is the device's own. */
static char *find_function(const char *syspath, bool first)
{
	char *found = NULL;

	for (const char *slash = strchr(syspath, '/'); slash; slash = strchr(slash + 1, '/')) {
		size_t length = strcspn(slash + 1, "/");
		AUTO_FREE char *name = xstrndup(slash + 1, length);

		if (fnmatch(PCI_ADDRESS, name, 0) == 0 && !(first && found))
			text_assign(&found,
				    xstrndup(syspath, (size_t)(slash + 1 - syspath) + length));
	}
	return found;
}

char *pci_function_of(const char *syspath)
{
	return find_function(syspath, false);
}

/* A positive number, zero, or a negative errno. */
static int is_off_the_bus(const char *function)
{
	AUTO_FREE char *path = path_join(function, "config");
	unsigned char identity[IDENTITY_BYTES];

	/* Reading would wake it, and a device that went to sleep in good order is not lost. */
	if (sysfs_is_suspended(function))
		return 0;
	worker_reading(path);

	CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : read(fd, identity, sizeof(identity));

	if (length < 0)
		return errno == ENOENT || errno == ENODEV ? 0 : -errno;
	for (ssize_t i = 0; i < length; i++)
		if (identity[i] != 0xff)
			return 0;
	return length == IDENTITY_BYTES;
}

static char *find_dead_controller(const char *syspath, const char *function)
{
	CLEANUP(readings_clear) struct readings states = {};

	if (fnmatch("*/nvme/nvme*", syspath, 0) == 0 || strstr(syspath, "/nvme-fabrics/"))
		sysfs_read_into(&states, syspath, "state", NULL);
	if (function)
		sysfs_read_into(&states, function, "nvme/nvme*/state", NULL);
	FOREACH(state, states)
		if (text_equal(reading_value(state), "dead"))
			return xstrdup("has an NVMe controller whose state is dead");
	return NULL;
}

static char *find_gaudi_fault(const char *function)
{
	AUTO_FREE char *driver = sysfs_link_name(function, "driver");
	CLEANUP(readings_clear) struct readings statuses = {};

	if (!text_equal(driver, "habanalabs"))
		return NULL;
	/* Older drivers have a class of their own, and keep the file there. */
	sysfs_read_into(&statuses, function, "status", NULL);
	sysfs_read_into(&statuses, function, "habanalabs/hl[0-9]*/status", NULL);
	FOREACH(status, statuses) {
		const char *value = reading_value(status);

		if (value && strcasecmp(value, "operational") != 0)
			return xasprintf("has the status \"%s\", and not operational", value);
	}
	return NULL;
}

static void count_fatal_errors(const char *syspath, struct readings *findings)
{
	AUTO_FREE char *root_port = find_function(syspath, true);
	AUTO_FREE char *count = NULL;

	if (root_port)
		sysfs_read(root_port, "aer_rootport_total_err_fatal", &count);
	if (count)
		readings_set(findings, DEVICE_FATAL_ERRORS, count);
}

void health_read(const char *syspath, struct readings *findings)
{
	AUTO_FREE char *function = pci_function_of(syspath);
	AUTO_FREE char *failure = NULL;
	int off_the_bus = function ? is_off_the_bus(function) : 0;

	if (off_the_bus > 0)
		failure = xstrdup("has fallen off the bus");
	if (!failure)
		failure = find_dead_controller(syspath, function);
	if (!failure && function)
		failure = find_gaudi_fault(function);

	readings_set(findings, DEVICE_FAILURE, failure);
	if (off_the_bus < 0 && !failure) {
		AUTO_FREE char *cause =
			xasprintf("%s/config: %s", function, strerror(-off_the_bus));

		readings_set_unknown(findings, DEVICE_FAILURE, cause);
	}
	count_fatal_errors(syspath, findings);
}
