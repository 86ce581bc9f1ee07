/* What came of a request. */
#pragma once

#include <time.h>

#include "base/duration.h"
#include "base/json.h"

/* Valid during the callback. */
struct response {
	long code;	   /* 0 if there was no whole answer */
	json_object *body; /* NULL unless it is a JSON object */
	bool is_status;	   /* the body is a Status, so the API server itself gave this code */
	const char *error; /* NULL after a success; fit for a log */
	usec_t retry_after;
	time_t date; /* the server's clock; 0 if it did not say */
};

/* Why the code is not a success, or NULL if it is. The caller frees it. */
char *response_describe(const struct response *response);
