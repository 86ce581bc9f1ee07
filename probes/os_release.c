/* The host's os-release, with the numbers of its version as Node Feature Discovery names them. */
#include <errno.h>

#include "probes/assignments.h"
#include "probes/host.h"

/* A number counts only if a dot or the end follows it, so "15-SP4" has none. */
static void split_version(struct fact_set *set, const char *version)
{
	static const char *const names[] = { "VERSION_ID.major", "VERSION_ID.minor" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		AUTO_FREE char *number = xstrndup(version, strcspn(version, "."));
		if (!text_only(number, DIGITS))
			return;
		fact_set_put_value(set, names[i], number);
		version += strlen(number);
		version += *version == '.';
	}
}

static void list(const struct inquiry *inquiry, struct fact_set *set)
{
	AUTO_FREE char *cause = NULL;
	int fd = host_open(inquiry->host_root, "/etc/os-release", &cause);

	if (fd == -ENOENT || fd == -ESTALE)
		fd = host_open(inquiry->host_root, "/usr/lib/os-release", &cause);

	bool is_missing = fd == -ENOENT || fd == -ESTALE;

	/* Every distribution has the file, so under another root it has been left out. */
	if (is_missing && !text_equal(inquiry->host_root, "/"))
		fact_set_fail(set, "/etc/os-release is not under %s; mount it there",
			      inquiry->host_root);
	else if (fd < 0 && !is_missing)
		fact_set_fail(set, "%s", cause);
	if (fd < 0)
		return;

	read_assignments(&(struct inquiry){}, set, fd, "");
	split_version(set, text_or(fact_set_get_value(set, "VERSION_ID"), ""));
}

const struct source os_release_source = { SET_OS_RELEASE, list, .is_feature = true,
					  .lack = LACK_FAILS };
