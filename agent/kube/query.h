/* Which objects of the core API group a list or a watch is about, and the requests that ask so. */
#pragma once

#include "kube/transport.h"

/* The strings are borrowed. All but the first two may be NULL. */
struct query {
	const char *resource; /* "nodes" or "configmaps", say */
	const char *subject;  /* for messages: "the Nodes", say */
	const char *in_namespace;
	const char *label_selector, *field_selector;
	bool metadata_only; /* the server leaves out the rest of each object */
};

/* The caller adds the callbacks. `page` is a list's continue token, or NULL for the first page. */
struct request query_list_request(const struct query *query, const char *page);
/* From version 0, the server first sends each object as it is now. */
struct request query_watch_request(const struct query *query, uint64_t version, usec_t life);

/* Of an object or a list; 0 if it has none. */
uint64_t resource_version_of(json_object *object);
/* Borrowed; NULL if it has none. */
const char *resource_name_of(json_object *object);
