#include "publish/nfd_file.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/label.h"

#define EXPIRY_PREFIX "# +expiry-time="
#define LIFETIME_SECONDS 300
#define RENEWAL (100 * SEC)
#define RETRY (2 * SEC)
/* Node Feature Discovery ignores a larger file. */
#define MAX_SIZE (64 * KIB)

/* Every label in the file is ours. */
static void set_labels(struct node *node, struct strmap *labels)
{
	struct buffer owned = {};

	strmap_clear(&node->values[OUTPUT_LABEL]);
	node->values[OUTPUT_LABEL] = *labels;
	*labels = (struct strmap){};
	FOREACH(label, node->values[OUTPUT_LABEL]) {
		buffer_separate(&owned, ",");
		buffer_printf(&owned, "%s", label->key);
	}
	node_set_value(node, OUTPUT_ANNOTATION, ANNOTATION_OWNED, owned.text);
	buffer_clear(&owned);
}

static void read_earlier_labels(struct features *features)
{
	CLEANUP(buffer_clear) struct buffer text = {};
	CLEANUP(strv_clear) struct strv lines = {};
	struct strmap labels = {};
	time_t expiry = 0;

	if (file_read(features->path, MAX_SIZE, &text) == 0)
		strv_split(&lines, text.text, "\n");
	FOREACH(line, lines) {
		if (text_starts_with(*line, EXPIRY_PREFIX) &&
		    timestamp_parse(*line + strlen(EXPIRY_PREFIX), &expiry))
			continue;

		char *value = *line;
		const char *key = strsep(&value, "=");

		if (value && expiry > time(NULL) && label_key_is_valid(key) &&
		    label_value_is_valid(value))
			strmap_set(&labels, key, value);
	}
	set_labels(features->node, &labels);
}

static int write_labels(const char *path, const struct strmap *labels)
{
	CLEANUP(buffer_clear) struct buffer text = {};
	AUTO_FREE char *expiry = timestamp_format(time(NULL) + LIFETIME_SECONDS);

	buffer_printf(&text, EXPIRY_PREFIX "%s\n", expiry);
	FOREACH(label, *labels)
		buffer_printf(&text, "%s=%s\n", label->key, label->value);
	return text.length > MAX_SIZE ? -EFBIG : file_replace(path, text.text);
}

static void commit(struct features *features, struct patch *patch)
{
	CLEANUP(strmap_clear) struct strmap labels = {};

	strmap_merge(&labels, &features->node->values[OUTPUT_LABEL]);
	FOREACH(change, patch->changes) {
		if (change->value)
			strmap_set(&labels, change->key, change->value);
		else
			strmap_remove(&labels, change->key);
	}

	int err = write_labels(features->path, &labels);

	features->written = !err;
	timer_set_in(features->timer, err ? RETRY : RENEWAL);
	if (err) {
		log_limited(&features->error_log, LOG_ERR, "cannot write %s: %s", features->path,
			    err == -EFBIG ? "the labels pass the limit of 64 KiB" : strerror(-err));
		return;
	}
	set_labels(features->node, &labels);
	patch_verify(patch, features->node);
	report_landed(&features->report, patch);
}

void features_advance(struct features *features)
{
	CLEANUP(goal_clear) struct goal goal = goal_build(features->damper, features->node, NULL);
	CLEANUP(changes_clear) struct changes changes = changes_find(&goal);
	CLEANUP(patch_clear) struct patch patch = {};

	FOREACH(change, changes)
		if (change_is_of(change, OUTPUT_LABEL))
			patch_add(&patch, change, &goal);
	if (patch.changes.count || !timer_is_set(features->timer))
		commit(features, &patch);
	features->on_decision(features->data, &goal);
}

static void on_timer(int fd, short what, void *data)
{
	features_advance(data);
}

void features_init(struct features *features, struct event_base *loop)
{
	features->node = xcalloc(sizeof(*features->node));
	features->node->only_own_labels = true;
	features->timer = timer_new(loop, on_timer, features);
	read_earlier_labels(features);
}

int features_remove(const struct features *features)
{
	return unlink(features->path) < 0 && errno != ENOENT ? -errno : 0;
}

void features_clear(struct features *features)
{
	event_clear(&features->timer);
	node_free(TAKE(features->node));
}
