#include "probes/values.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>

#include "base/file.h"
#include "probes/host.h"
#include "probes/sysfs.h"

char *values_read(struct fact_set *set, const char *directory, const char *name)
{
	char *value = NULL;
	int err = sysfs_read(directory, name, &value);
	if (err)
		fact_set_fail(set, "%s/%s: %s", directory, name, strerror(-err));
	return value;
}

char *values_read_host(const struct inquiry *inquiry, struct fact_set *set, const char *path)
{
	AUTO_FREE char *cause = NULL;
	CLEANUP(closep) int fd = host_open(inquiry->host_root, path, &cause);
	CLEANUP(buffer_clear) struct buffer text = {};
	int err = fd < 0 ? fd : file_read_fd(fd, MIB, &text);

	if (!err)
		return text_trim(buffer_take(&text));
	if (cause)
		fact_set_fail(set, "%s", cause);
	else if (err != -ENOENT)
		fact_set_fail(set, "%s: %s", path, strerror(-err));
	return NULL;
}

void values_list(struct fact_set *set, const char *directory, const char *glob, struct strv *paths)
{
	CLEANUP(strv_clear) struct strv names = {};
	int err = directory_list(AT_FDCWD, directory, &names);

	if (err && err != -ENOENT)
		fact_set_fail(set, "%s: %s", directory, strerror(-err));
	FOREACH(name, names)
		if (fnmatch(glob, *name, 0) == 0)
			strv_take(paths, path_join(directory, *name));
}

void values_put_truth(struct fact_set *set, const char *name, bool truth)
{
	fact_set_put_value(set, name, truth ? "true" : "false");
}

void values_put_number(struct fact_set *set, const char *name, long long number)
{
	AUTO_FREE char *text = xasprintf("%lld", number);
	fact_set_put_value(set, name, text);
}
