/* The parts of a status that do not depend on its text. */
#include "publish/status.h"

#include <ctype.h>
#include <zlib.h>

#define TAG_LENGTH 4
#define MAX_LOSSES_DESCRIBED 5

static char *tag_of(const char *name)
{
	uLong sum = crc32_z(0, (const Bytef *)name, strlen(name));
	char *tag = xcalloc(TAG_LENGTH + 1);

	/* Each rule needs one before a label can go, and printf() would take ten times as long. */
	for (int i = TAG_LENGTH; i-- > 0; sum >>= 4)
		tag[i] = "0123456789abcdef"[sum & 0xf];
	return tag;
}

void tags_add(struct tags *tags, const char *name)
{
	AUTO_FREE char *tag = tag_of(name);

	buffer_add(&tags->digits, tag, TAG_LENGTH);
}

bool tags_have(const struct tags *tags, const char *name)
{
	AUTO_FREE char *tag = tag_of(name);

	for (size_t at = 0; at + TAG_LENGTH <= tags->digits.length; at += TAG_LENGTH)
		if (memcmp(tags->digits.text + at, tag, TAG_LENGTH) == 0)
			return true;
	return false;
}

/* A word, with the punctuation that can stand inside a name or a number. */
static size_t word_length(const char *text)
{
	size_t length = strspn(text, ALPHANUMERIC "_.:-");

	while (length && !isalnum((unsigned char)text[length - 1]))
		length--;
	return length;
}

/* 3, -1.5, 0x1f and 10m30s are figures. mlx5_0, 0000:3b:00.0 and 535.104.05 are names. */
static bool is_figure(const char *word, size_t length)
{
	size_t sign = *word == '-', dots = 0;

	for (size_t i = sign; i < length; i++) {
		if (strchr("_:-", word[i]))
			return false;
		dots += word[i] == '.';
	}
	return isdigit((unsigned char)word[sign]) && dots <= 1;
}

char *cause_without_figures(const char *cause)
{
	struct buffer shape = {};

	while (*cause) {
		size_t length = MAX(word_length(cause), 1);

		if (is_figure(cause, length))
			buffer_add(&shape, "#", 1);
		else
			buffer_add(&shape, cause, length);
		cause += length;
	}
	return buffer_take(&shape);
}

bool cause_still_holds(const char *shown, const char *cause)
{
	AUTO_FREE char *old = cause_without_figures(shown);
	AUTO_FREE char *new = cause_without_figures(cause);

	if (!text_ends_with(old, "..."))
		return text_equal(old, new);

	/* The cut may have fallen inside a word, so that word is not compared. */
	const char *last_space = strrchr(old, ' ');
	size_t whole = last_space ? (size_t)(last_space - old) : strlen(old) - strlen("...");

	return strncmp(old, new, whole) == 0;
}

char *loss_describe(const struct loss *loss)
{
	struct buffer text = {};

	buffer_printf(&text, "rule %s has changed, and ", loss->rule);
	switch (loss->kind) {
	case LOSS_LABEL:
		buffer_printf(&text, "no longer gives the label %s%s%s", loss->key,
			      loss->value ? "=" : "", text_or(loss->value, ""));
		break;
	case LOSS_ADMISSION:
		buffer_printf(&text, "is required but not ready, which taints the Node");
		break;
	}
	buffer_printf(&text,
		      "; if that is intended, add %s@%s to the chart's acceptLoss (--accept-loss)",
		      loss->rule, loss->digest);
	return buffer_take(&text);
}

char *losses_describe(const struct losses *losses)
{
	CLEANUP(strv_clear) struct strv rules = {};
	CLEANUP(strv_clear) struct strv texts = {};

	FOREACH(loss, *losses) {
		if (strv_contains(&rules, loss->rule) || rules.count == MAX_LOSSES_DESCRIBED)
			continue;
		strv_add(&rules, loss->rule);
		strv_take(&texts, loss_describe(loss));
	}
	return strv_join(&texts, "; ");
}

void loss_copy(struct loss *to, const struct loss *from)
{
	*to = (struct loss){ .kind = from->kind,
			     .rule = xstrdup(from->rule),
			     .digest = xstrdup(from->digest),
			     .was = xstrdup(from->was),
			     .key = xstrdup(from->key),
			     .value = xstrdup(from->value) };
}

void loss_clear(struct loss *loss)
{
	free(loss->rule);
	free(loss->digest);
	free(loss->was);
	free(loss->key);
	free(loss->value);
	*loss = (struct loss){};
}

void losses_clear(struct losses *losses)
{
	FOREACH(loss, *losses)
		loss_clear(loss);
	free(losses->items);
	*losses = (struct losses){};
}

void status_clear(struct status *status)
{
	FOREACH(rule, status->rules) {
		free(rule->name);
		free(rule->cause);
		free(rule->version);
		free(rule->digest);
		buffer_clear(&rule->labels.digits);
	}
	FOREACH(broken, status->broken) {
		free(broken->file);
		free(broken->error);
	}
	free(status->rules.items);
	free(status->broken.items);
	losses_clear(&status->losses);
	buffer_clear(&status->unlisted.digits);
	free(status->agent);
	free(status->hash);
	free(status->boot);
	*status = (struct status){};
}
