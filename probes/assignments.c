#include "probes/assignments.h"

#include <zlib.h>

static char *unquote(char *value)
{
	size_t length = strlen(value);

	if (length < 2 || !strchr("\"'", *value) || value[length - 1] != *value)
		return value;
	value[length - 1] = '\0';
	return value + 1;
}

static void add_assignment(struct fact_set *set, char *line, const char *prefix)
{
	char *value = strchr(text_trim(line), '=');

	if (!value || !value[1] || *line == '#' || !text_starts_with(line, prefix))
		return;
	*value++ = '\0';

	const char *name = line + strlen(prefix);

	if (set->complete || fact_set_find(set, name))
		fact_set_put_value(set, name, unquote(value));
}

void read_assignments(const struct inquiry *inquiry, struct fact_set *set, int fd,
		      const char *prefix)
{
	gzFile file = must(gzdopen(fd, "r")); /* which reads plain text too */
	char line[4096];

	set->complete = !inquiry->names;
	if (inquiry->names)
		FOREACH(name, *inquiry->names)
			fact_set_put_value(set, *name, NULL);
	while (gzgets(file, line, sizeof(line)))
		add_assignment(set, line, prefix);
	if (!gzeof(file))
		fact_set_fail(set, "the file could not be read to its end");
	gzclose(file);
}
