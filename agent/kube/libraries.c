#include "kube/libraries.h"

#include <dlfcn.h>

#include "base/log.h"

#define LIBCURL_FILE "libcurl.so.4"
#ifdef OPENSSL_SHLIB_VERSION
#define LIBCRYPTO_FILE "libcrypto.so." OPENSSL_MSTR(OPENSSL_SHLIB_VERSION)
#else
#define LIBCRYPTO_FILE "libcrypto.so." SHLIB_VERSION_NUMBER
#endif

#define EXIT_CLUSTER_FAILED 3

static void *require(void *found)
{
	if (found)
		return found;
	log_error("cannot reach a cluster without " LIBCURL_FILE " and " LIBCRYPTO_FILE ": %s",
		  dlerror());
	exit(EXIT_CLUSTER_FAILED);
}

#define FIND_IN_LIBCURL(name) functions.name = require(dlsym(library, "curl_" #name));
#define FIND_IN_LIBCRYPTO(name) functions.name = require(dlsym(library, #name));

const struct libcurl *libcurl(void)
{
	static struct libcurl functions;
	static void *library;

	if (!library) {
		library = require(dlopen(LIBCURL_FILE, RTLD_NOW));
		LIBCURL_FUNCTIONS(FIND_IN_LIBCURL)
	}
	return &functions;
}

const struct libcrypto *libcrypto(void)
{
	static struct libcrypto functions;
	static void *library;

	if (!library) {
		library = require(dlopen(LIBCRYPTO_FILE, RTLD_NOW));
		LIBCRYPTO_FUNCTIONS(FIND_IN_LIBCRYPTO)
	}
	return &functions;
}
