#include "kube/url.h"

#include "base/memory.h"
#include "kube/libraries.h"

static char *part_of(CURLU *parsed, CURLUPart which)
{
	char *part = NULL;

	libcurl()->url_get(parsed, which, &part, CURLU_DEFAULT_PORT);

	char *copy = xstrdup(part);

	libcurl()->free(part);
	return copy;
}

bool url_split(const char *text, struct url *url)
{
	CURLU *parsed = must(libcurl()->url());

	if (libcurl()->url_set(parsed, CURLUPART_URL, text,
			       CURLU_DEFAULT_SCHEME | CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK) {
		AUTO_FREE char *user = part_of(parsed, CURLUPART_USER);

		*url = (struct url){
			.scheme = part_of(parsed, CURLUPART_SCHEME),
			.host = part_of(parsed, CURLUPART_HOST),
			.port = part_of(parsed, CURLUPART_PORT),
			.path = part_of(parsed, CURLUPART_PATH),
			.has_user = user,
		};
	}
	libcurl()->url_cleanup(parsed);
	return url->scheme && url->host && url->path;
}

void url_clear(struct url *url)
{
	free(url->scheme);
	free(url->host);
	free(url->port);
	free(url->path);
	*url = (struct url){};
}

char *url_escape(const char *text)
{
	char *escaped = must(libcurl()->easy_escape(NULL, text, 0));
	char *copy = xstrdup(escaped);

	libcurl()->free(escaped);
	return copy;
}
