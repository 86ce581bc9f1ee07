#include "kube/response.h"

/* A body that is not a Status is never quoted: a proxy's error page may echo our headers. */
char *response_describe(const struct response *response)
{
	const char *message =
		response->is_status ? json_member_string(response->body, "message") : NULL;

	if (response->code / 100 == 2)
		return NULL;
	if (response->code == 401)
		return xstrdup(
			"HTTP 401: the server does not accept the credential; it may have expired");
	if (response->code / 100 == 3)
		return xasprintf("HTTP %ld: redirects are not followed", response->code);
	if (message)
		return xasprintf("HTTP %ld: %.1000s", response->code, message);
	return xasprintf("HTTP %ld", response->code);
}
