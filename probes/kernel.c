/* The kernel's version and configuration, and os-release, named as Node Feature Discovery does. */
#include <errno.h>
#include <fcntl.h>
#include <sys/utsname.h>
#include <zlib.h>

#include "base/label.h"
#include "probes/host.h"
#include "probes/probe.h"

/* Splits the leading numbers of "6.1.0-18" over the names. */
static void set_numbers(struct strmap *values, const char *version, const char *const *names)
{
	for (size_t length; *names && (length = strspn(version, DIGITS)); names++) {
		AUTO_FREE char *number = xstrndup(version, length);

		strmap_set(values, *names, number);
		version += length + (version[length] == '.');
	}
}

static void read_version(struct readings *version, const char *release)
{
	AUTO_FREE char *full = label_value_from(release);

	strmap_set(&version->values, "*", NULL);
	strmap_set(&version->values, "full", full);
	set_numbers(&version->values, release,
		    (const char *const[]){ "major", "minor", "revision", NULL });
}

static void add_assignment(struct readings *readings, char *line, const char *prefix,
			   const struct strmap *wanted)
{
	char *value = strchr(text_trim(line), '=');

	if (!value || *line == '#' || !text_starts_with(line, prefix))
		return;
	*value++ = '\0';
	if (strlen(value) >= 2 && strchr("\"'", *value) && value[strlen(value) - 1] == *value) {
		value[strlen(value) - 1] = '\0';
		value++;
	}
	if (!wanted || strmap_has(wanted, line + strlen(prefix)))
		strmap_set(&readings->values, line + strlen(prefix), value);
}

/* Takes the descriptor, or an errno, of a file of KEY=VALUE lines. `wanted` NULL keeps all keys. */
static void read_assignments(struct readings *readings, int fd, const char *prefix,
			     const struct strmap *wanted)
{
	char line[4096];

	if (fd < 0) {
		/* A machine without the file has an empty set, which matches nothing. */
		strmap_set(fd == -ENOENT ? &readings->values : &readings->errors, "*",
			   fd == -ENOENT ? NULL : strerror(-fd));
		return;
	}

	gzFile file = must(gzdopen(fd, "r")); /* which reads plain text too */

	if (wanted)
		strmap_merge(&readings->values, wanted);
	else
		strmap_set(&readings->values, "*", NULL);
	while (gzgets(file, line, sizeof(line)))
		add_assignment(readings, line, prefix, wanted);
	if (!gzeof(file)) {
		readings_clear(readings);
		strmap_set(&readings->errors, "*", "the file could not be read to its end");
	}
	gzclose(file);
}

static void read_config(struct prober *prober, const char *release)
{
	const struct strmap *wanted = &prober->wants.kernel_config;
	AUTO_FREE char *in_boot = xasprintf("/boot/config-%s", release);
	AUTO_FREE char *directory = host_module_directory(prober->host_root);
	AUTO_FREE char *in_modules = path_join(directory, "config");
	int fd = host_open("/", "/proc/config.gz", O_RDONLY);

	if (fd < 0)
		fd = host_open("/", in_modules, O_RDONLY);
	if (fd < 0)
		fd = host_open(prober->host_root, in_boot, O_RDONLY);
	read_assignments(&prober->facts.kernel_config, fd, "CONFIG_",
			 strmap_has(wanted, "*") ? NULL : wanted);
}

static void read_os_release(struct readings *release, const char *root)
{
	int fd = host_open(root, "/etc/os-release", O_RDONLY);

	read_assignments(release,
			 fd == -ENOENT ? host_open(root, "/usr/lib/os-release", O_RDONLY) : fd, "",
			 NULL);
	set_numbers(&release->values, text_or(strmap_get(&release->values, "VERSION_ID"), ""),
		    (const char *const[]){ "VERSION_ID.major", "VERSION_ID.minor", NULL });
}

static void scan(struct prober *prober)
{
	struct facts *facts = &prober->facts;
	struct utsname system;

	uname(&system);
	readings_clear(&facts->kernel_version);
	readings_clear(&facts->kernel_config);
	readings_clear(&facts->os_release);
	if (prober->wants.kernel_version)
		read_version(&facts->kernel_version, system.release);
	if (prober->wants.kernel_config.count)
		read_config(prober, system.release);
	if (prober->wants.os_release)
		read_os_release(&facts->os_release, prober->host_root);
}

const struct probe kernel_probe = { FACT_KERNEL, scan };
