#include "kube/stream.h"

#include <errno.h>

#include "kube/query.h"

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

	bool has_object = deleted || text_equal(type, "ADDED") || text_equal(type, "MODIFIED");
	uint64_t version = resource_version_of(object);

	if (!has_object || !version || !stream->on_object(stream->data, object, deleted))
		return fail(error, -EBADMSG,
			    "an event is about something else, or is not valid JSON");
	stream->version = stream->object_version = version;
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

	/* A new buffer, so that the room for one large object is not kept for ever. */
	if (line != received->text) {
		struct buffer rest = {};

		buffer_add(&rest, line, (size_t)(end - line));
		buffer_clear(received);
		*received = rest;
	}
	stream->scanned = received->length;
	return err;
}
