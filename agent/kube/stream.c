#include "kube/stream.h"

#include <errno.h>

#include "publish/node_json.h"

static int read_event(struct stream *stream, const char *line, size_t length, char **error)
{
	CLEANUP(json_putp) json_object *event = json_parse_object(line, length);
	json_object *object = json_member(event, "object");
	const char *type = json_member_string(event, "type");
	bool deleted = text_equal(type, "DELETED");

	if (text_equal(type, "ERROR"))
		return fail(error,
			    json_object_get_int(json_member(object, "code")) == 410 ? -ESTALE
										    : -EIO,
			    "the server ended it: %.1000s",
			    text_or(json_member_string(object, "message"), "no reason given"));
	if (text_equal(type, "BOOKMARK")) {
		stream->version = resource_version_of(object);
		return 0;
	}

	bool has_node = deleted || text_equal(type, "ADDED") || text_equal(type, "MODIFIED");
	struct node *node = has_node ? node_from_json(object, stream->name) : NULL;

	if (!node)
		return fail(error, -EBADMSG,
			    "an event is not about this Node, or is not valid JSON");
	stream->version = node->version;
	stream->on_node(stream->data, node, deleted);
	return 0;
}

int stream_read(struct stream *stream, struct buffer *received, char **error)
{
	const char *line = received->text, *end = line + received->length;
	const char *from = line + stream->scanned, *line_end;
	int err = 0;

	while (!err && (line_end = memchr(from, '\n', (size_t)(end - from)))) {
		if (line_end > line)
			err = read_event(stream, line, (size_t)(line_end - line), error);
		from = line = line_end + 1;
	}

	/* A new buffer, so that the room for one large Node is not kept for ever. */
	if (line != received->text) {
		struct buffer rest = {};

		buffer_add(&rest, line, (size_t)(end - line));
		buffer_clear(received);
		*received = rest;
	}
	stream->scanned = received->length;
	return err;
}
