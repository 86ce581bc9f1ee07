#include "publish/nfd_store.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

void nfd_store_read(struct wire *request, struct buffer *reply, int lent)
{
	const char *path = wire_get_text(request);
	CLEANUP(buffer_clear) struct buffer text = {};

	worker_reading(path);
	file_remove_temporaries(path);
	wire_put_text(reply, file_read(path, NFD_FILE_MAX, &text) == 0 ? text.text : NULL);
}

/*
 * Reuses the file's own blocks. One write covers all of the old text, with empty lines where the
 * new one is shorter, so that a reader finds no old label behind the new ones.
 */
static bool overwrite(const char *path, const char *text)
{
	CLEANUP(closep) int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
	CLEANUP(buffer_clear) struct buffer padded = {};
	size_t length = strlen(text);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return false;
	/* Or the disk could run out in the middle of a line. */
	if ((off_t)length > status.st_size &&
	    fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)length) < 0)
		return false;

	buffer_add(&padded, text, length);
	while (padded.length < MIN((size_t)status.st_size, NFD_FILE_MAX))
		buffer_add(&padded, "\n", 1);
	return write(fd, padded.text, padded.length) == (ssize_t)padded.length &&
	       ftruncate(fd, (off_t)length) == 0;
}

static enum nfd_outcome write_to_full_disk(const char *path, const char *text, const char *reduced,
					   bool is_stale)
{
	if (overwrite(path, text))
		return NFD_WRITTEN;
	if (overwrite(path, reduced))
		return NFD_REDUCED;
	/* A file system that copies on write has no blocks to reuse. */
	return is_stale && unlink(path) == 0 ? NFD_DELETED : NFD_UNCHANGED;
}

void nfd_store_write(struct wire *request, struct buffer *reply, int lent)
{
	const char *path = wire_get_text(request);
	const char *text = wire_get_text(request);
	const char *reduced = wire_get_text(request);
	bool is_stale = wire_get_number(request);

	worker_reading(path);

	int err = file_replace(path, text);
	enum nfd_outcome outcome = err ? NFD_UNCHANGED : NFD_WRITTEN;

	if (err == -ENOSPC || err == -EDQUOT)
		outcome = write_to_full_disk(path, text, reduced, is_stale);
	wire_put_number(reply, outcome);
	wire_put_number(reply, outcome == NFD_WRITTEN ? 0 : err);
}

void nfd_store_remove(struct wire *request, struct buffer *reply, int lent)
{
	const char *path = wire_get_text(request);

	worker_reading(path);
	wire_put_number(reply, unlink(path) < 0 && errno != ENOENT ? -errno : 0);
}
