#include "probes/mounts.h"

#include <errno.h>
#include <stdio.h>

#include "base/file.h"

#define MAX_MOUNTINFO (64 * MIB)
#define DELETED "//deleted"

/* The fields of a line of mountinfo, counted from 0. */
enum {
	FIELD_DEVICE = 2,
	FIELD_SOURCE = 3,
	FIELD_TARGET = 4
};

struct survey_of_mounts {
	bool any_below_root;
	char *source,
		*target; /* of the mount that the path is in, if that is the root or below it */
};

/* The kernel writes a space as \040. */
static char *unescape(const char *field)
{
	char *text = xstrdup(field), *out = text;

	for (const char *c = field; *c; c++) {
		bool is_escape = *c == '\\' && strspn(c + 1, "01234567") >= 3;

		if (is_escape) {
			*out++ = (char)((c[1] - '0') << 6 | (c[2] - '0') << 3 | (c[3] - '0'));
			c += 3;
		} else {
			*out++ = *c;
		}
	}
	*out = '\0';
	return text;
}

static bool is_within(const char *path, const char *directory)
{
	size_t length = strlen(directory);

	return text_starts_with(path, directory) && (!path[length] || path[length] == '/');
}

static void consider_mount(struct survey_of_mounts *survey, const char *line, const char *root,
			   const char *full_path)
{
	CLEANUP(strv_clear) struct strv fields = {};

	strv_split(&fields, line, " ");
	if (fields.count <= FIELD_TARGET)
		return;

	AUTO_FREE char *target = unescape(fields.items[FIELD_TARGET]);

	if (!is_within(target, root))
		return;
	survey->any_below_root = true;
	if (!is_within(full_path, target) || strlen(target) < strlen(text_or(survey->target, "")))
		return;
	text_assign(&survey->source, unescape(fields.items[FIELD_SOURCE]));
	text_assign(&survey->target, TAKE(target));
}

static struct cover judge(const struct survey_of_mounts *survey, const char *root, const char *path)
{
	struct cover cover = {};

	if (survey->source && text_ends_with(survey->source, DELETED))
		cover.why_hidden =
			xasprintf("the host has deleted %s since it was mounted; mount a directory "
				  "above it, such as with hostPaths in the chart",
				  survey->target + strlen(root));
	else if (survey->source)
		cover.can_vanish = !text_equal(survey->source, "/");
	/* With no mount at all, the root is a plain copy of a machine's files. */
	else if (survey->any_below_root)
		cover.why_hidden = xasprintf("%s is not mounted under %s; mount it, such as with "
					     "extraHostPaths in the chart",
					     path, root);
	return cover;
}

static void read_mounts(struct strv *lines)
{
	CLEANUP(buffer_clear) struct buffer text = {};

	file_read("/proc/self/mountinfo", MAX_MOUNTINFO, &text);
	strv_split(lines, text.text, "\n");
}

struct strmap mounts_read_table(void)
{
	CLEANUP(strv_clear) struct strv lines = {};
	struct strmap table = {};

	read_mounts(&lines);
	FOREACH(line, lines)
		strmap_set(&table, *line, NULL);
	return table;
}

char *mounts_point_of(const char *line)
{
	CLEANUP(strv_clear) struct strv fields = {};

	strv_split(&fields, line, " ");
	return unescape(fields.count > FIELD_TARGET ? fields.items[FIELD_TARGET] : "/");
}

void mounts_list_9p(struct strv *devices)
{
	CLEANUP(strv_clear) struct strv lines = {};
	CLEANUP(buffer_clear) struct buffer kinds = {};

	/* This list is short, and that of the mounts is long on a busy node. */
	if (file_read("/proc/filesystems", MIB, &kinds) == 0 && strstr(kinds.text, "\t9p\n"))
		read_mounts(&lines);
	FOREACH(line, lines) {
		CLEANUP(strv_clear) struct strv fields = {};

		if (strstr(*line, " - 9p "))
			strv_split(&fields, *line, " ");
		if (fields.count > FIELD_DEVICE)
			strv_add(devices, fields.items[FIELD_DEVICE]);
	}
}

struct cover mounts_find_cover(const char *root, const char *path)
{
	if (text_equal(root, "/"))
		return (struct cover){};

	AUTO_FREE char *real_root = realpath(root, NULL);

	if (!real_root)
		return (struct cover){ xasprintf("%s: %s; mount the host's directories under it",
						 root, strerror(errno)) };

	AUTO_FREE char *full_path = xasprintf("%s%s", real_root, path);
	CLEANUP(strv_clear) struct strv lines = {};
	struct survey_of_mounts survey = {};

	read_mounts(&lines);
	FOREACH(line, lines)
		consider_mount(&survey, *line, real_root, full_path);

	struct cover cover = judge(&survey, real_root, path);

	free(survey.source);
	free(survey.target);
	return cover;
}
