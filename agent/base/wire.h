/*
 * Values packed into bytes, for the requests and replies of helper processes. Both ends are the
 * same program, so the reader takes them in the order in which they were put, and checks nothing.
 */
#pragma once

#include "base/strmap.h"

/* What is left to read. It borrows the bytes. */
struct wire {
	const char *next;
	const char *end;
};

static inline bool wire_has_more(const struct wire *wire)
{
	return wire->next < wire->end;
}

void wire_put_number(struct buffer *buffer, long long number);
void wire_put_bytes(struct buffer *buffer, const void *bytes, size_t length);
void wire_put_text(struct buffer *buffer, const char *text); /* NULL stays NULL */
void wire_put_list(struct buffer *buffer, const struct strv *list);
void wire_put_map(struct buffer *buffer, const struct strmap *map);

long long wire_get_number(struct wire *wire);
/* These two point into the wire's bytes. */
struct wire wire_get_bytes(struct wire *wire);
const char *wire_get_text(struct wire *wire);
/* These two add to what is there. */
void wire_get_list(struct wire *wire, struct strv *list);
void wire_get_map(struct wire *wire, struct strmap *map);
