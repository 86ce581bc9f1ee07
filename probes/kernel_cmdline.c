/* The words of the kernel's command line. */
#include <ctype.h>

#include "base/file.h"
#include "probes/source.h"

#define CMDLINE "/proc/cmdline"

/* As the kernel reads it: quotes keep spaces within a word, and are no part of it. */
static char *take_word(const char **text)
{
	struct buffer word = {};
	bool is_quoted = false;

	for (; **text && (is_quoted || !isspace((unsigned char)**text)); ++*text) {
		if (**text == '"')
			is_quoted = !is_quoted;
		else
			buffer_add(&word, *text, 1);
	}
	*text += strspn(*text, " \t\n\v\f\r");
	return buffer_take(&word);
}

static void list(const struct inquiry *inquiry, struct fact_set *set)
{
	CLEANUP(buffer_clear) struct buffer line = {};
	int err = file_read(CMDLINE, MIB, &line);

	if (err) {
		fact_set_fail(set, CMDLINE ": %s", strerror(-err));
		return;
	}
	for (const char *rest = line.text; *rest;) {
		AUTO_FREE char *word = take_word(&rest);

		/* What follows is for init. */
		if (text_equal(word, "--"))
			break;
		if (*word)
			fact_set_put_value(set, word, "");
	}
}

const struct source kernel_cmdline_source = { SET_KERNEL_CMDLINE, list };
