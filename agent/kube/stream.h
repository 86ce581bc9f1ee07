/* The body of a watch, which is one JSON event to a line. It does no I/O. */
#pragma once

#include "base/json.h"

/* Start it zeroed, but for the first two members. */
struct stream {
	/* The object is borrowed. False says that it is malformed, which ends the stream. */
	bool (*on_object)(void *data, json_object *object, bool deleted);
	void *data;

	uint64_t version;	 /* of the last event or bookmark */
	uint64_t object_version; /* of the last event alone */
	size_t scanned;		 /* how much of the buffer is known to hold no line end */
};

/* Removes whole lines from the buffer. After an error, the stream cannot be trusted. */
int stream_read(struct stream *stream, struct buffer *received, char **error);
