#include "publish/nfd_text.h"

#include "base/label.h"
#include "publish/nfd_store.h"
#include "publish/state_json.h"

#define EXPIRY_PREFIX "# +expiry-time="
#define STATE_PREFIX "# " ANNOTATION_STATE ": "

void nfd_text_own_labels(struct node *node)
{
	CLEANUP(buffer_clear) struct buffer owned = {};

	FOREACH(label, node->values[OUTPUT_LABEL]) {
		buffer_separate(&owned, ",");
		buffer_add(&owned, label->key, strlen(label->key));
	}
	node_set_value(node, OUTPUT_ANNOTATION, ANNOTATION_OWNED, owned.text);
}

static void read_label(struct node *node, char *line)
{
	char *value = line;
	const char *key = strsep(&value, "=");

	if (value && label_key_is_valid(key) && label_value_is_valid(value))
		node_set_value(node, OUTPUT_LABEL, key, value);
}

struct node *nfd_text_parse(const char *text, time_t now)
{
	struct node *node = xcalloc(sizeof(*node));
	CLEANUP(strv_clear) struct strv lines = {};
	time_t expiry = 0;

	node->only_own_labels = true;
	strv_split(&lines, text, "\n");
	FOREACH(line, lines) {
		if (text_starts_with(*line, EXPIRY_PREFIX)) {
			timestamp_parse(*line + strlen(EXPIRY_PREFIX), &expiry);
		} else if (text_starts_with(*line, STATE_PREFIX)) {
			state_clear(&node->state);
			node->state = state_parse(*line + strlen(STATE_PREFIX));
		} else if (expiry > now) {
			read_label(node, *line);
		}
	}
	nfd_text_own_labels(node);
	return node;
}

char *nfd_text_format(const struct node *node, bool with_state, time_t expiry)
{
	AUTO_FREE char *timestamp = timestamp_format(expiry);
	AUTO_FREE char *state = with_state ? state_format(&node->state) : NULL;
	struct buffer text = {};

	buffer_printf(&text, EXPIRY_PREFIX "%s\n", timestamp);
	FOREACH(label, node->values[OUTPUT_LABEL])
		buffer_printf(&text, "%s=%s\n", label->key, label->value);
	if (state && text.length + strlen(STATE_PREFIX) + strlen(state) < NFD_FILE_MAX)
		buffer_printf(&text, STATE_PREFIX "%s\n", state);
	return buffer_take(&text);
}

size_t nfd_text_line_size(const char *key, const char *value)
{
	return strlen(key) + strlen(value) + strlen("=\n");
}

size_t nfd_text_size(const struct node *node)
{
	size_t size = strlen(EXPIRY_PREFIX "2006-01-02T15:04:05Z\n");

	FOREACH(label, node->values[OUTPUT_LABEL])
		size += nfd_text_line_size(label->key, label->value);
	return size;
}
