#include "kube/credentials.h"

#include <errno.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/file.h"
#include "kube/libraries.h"
#include "kube/proxy.h"

#define MAX_FILE (4 * MIB)
#define KUBELET_PREFIX "system:node:"

static char *stamp_of(const char *path)
{
	struct stat status;

	/* A pipe can be read only once, so it never counts as changed. */
	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return NULL;
	return xasprintf("%ju %jd %jd.%ld", (uintmax_t)status.st_ino, (intmax_t)status.st_size,
			 (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

int credentials_read_file(struct credentials *credentials, const char *path, char **text,
			  char **error)
{
	CLEANUP(buffer_clear) struct buffer contents = {};
	AUTO_FREE char *stamp = stamp_of(path);
	int err = file_read(path, MAX_FILE, &contents);

	strmap_set(&credentials->files, path, stamp);
	if (err == -EFBIG)
		return fail(error, err, "%s: larger than the limit of %zu MiB", path,
			    MAX_FILE / MIB);
	if (err)
		return fail(error, err, "%s: %s", path, strerror(-err));
	if (strlen(contents.text) != contents.length)
		return fail(error, -EINVAL, "%s: holds a NUL byte; save it as UTF-8 text", path);
	text_assign(text, buffer_take(&contents));
	return 0;
}

bool credentials_are_outdated(const struct credentials *credentials)
{
	FOREACH(file, credentials->files) {
		AUTO_FREE char *stamp = stamp_of(file->key);

		if (!text_equal(stamp, file->value))
			return true;
	}
	return false;
}

int credentials_set_server(struct credentials *credentials, const char *url, char **error)
{
	CLEANUP(url_clear) struct url parts = {};

	if (!url_split(url, &parts))
		return fail(error, -EINVAL, "the server is not a valid URL");
	if (!text_equal(parts.scheme, "https"))
		return fail(error, -ENOTSUP, "a server on %s:// is not supported; use https://",
			    parts.scheme);
	if (parts.has_user)
		return fail(error, -ENOTSUP, "a user name in the server's URL is not supported");

	for (size_t end = strlen(parts.path); end && parts.path[end - 1] == '/'; end--)
		parts.path[end - 1] = '\0';
	text_assign(&credentials->server,
		    xasprintf("https://%s:%s%s", parts.host, parts.port, parts.path));
	text_assign(&credentials->proxy, proxy_from_environment(&parts));
	return 0;
}

int credentials_set_proxy(struct credentials *credentials, const char *url, char **error)
{
	CLEANUP(url_clear) struct url parts = {};

	if (!strstr(url, "://") || !url_split(url, &parts))
		return fail(error, -EINVAL, "proxy-url is not a valid URL");
	if (!text_equal(parts.scheme, "http") && !text_equal(parts.scheme, "https") &&
	    !text_equal(parts.scheme, "socks5"))
		return fail(error, -ENOTSUP,
			    "a proxy-url on %s:// is not supported; use http, https or socks5",
			    parts.scheme);
	text_assign(&credentials->proxy, proxy_for_libcurl(url));
	return 0;
}

static X509 *read_certificate(const char *pem)
{
	BIO *input = must(libcrypto()->BIO_new_mem_buf(pem, -1));
	X509 *certificate = libcrypto()->PEM_read_bio_X509(input, NULL, NULL, "");

	libcrypto()->BIO_free(input);
	libcrypto()->ERR_clear_error();
	return certificate;
}

static int check_key_pair(const struct identity *identity, char **error)
{
	X509 *certificate = read_certificate(identity->certificate);
	BIO *input = must(libcrypto()->BIO_new_mem_buf(identity->key, -1));
	/* With no password at all, OpenSSL would ask for one on the terminal. */
	EVP_PKEY *key = libcrypto()->PEM_read_bio_PrivateKey(input, NULL, NULL, "");
	int err = 0;

	if (!certificate)
		err = fail(error, -EINVAL, "the client certificate is not a PEM certificate");
	else if (!key)
		err = fail(error, -EINVAL, "the client key is not a PEM key without a password");
	else if (!libcrypto()->X509_check_private_key(certificate, key))
		err = fail(error, -EINVAL,
			   "the client key does not belong to the client certificate");
	libcrypto()->EVP_PKEY_free(key);
	libcrypto()->BIO_free(input);
	libcrypto()->X509_free(certificate);
	libcrypto()->ERR_clear_error();
	return err;
}

int identity_check(const struct identity *identity, char **error)
{
	if (!identity->certificate != !identity->key)
		return fail(error, -EINVAL,
			    "a client certificate and a client key need each other");
	if (!identity->certificate && !identity->token)
		return fail(error, -EINVAL, "there is no token and no client certificate");
	if (identity->token && !*identity->token)
		return fail(error, -EINVAL, "the token is empty");
	/* It goes into a header. */
	for (const char *c = identity->token; c && *c; c++)
		if (*c <= ' ' || *c > '~')
			return fail(error, -EINVAL,
				    "the token holds a space, a line break or a character outside "
				    "ASCII");
	return identity->certificate ? check_key_pair(identity, error) : 0;
}

int credentials_check(const struct credentials *credentials, char **error)
{
	X509 *authority = read_certificate(credentials->authority);

	if (!authority)
		return fail(error, -EINVAL, "the certificate authority is not a PEM certificate");
	libcrypto()->X509_free(authority);
	return credentials->plugin.arguments.count ? 0
						   : identity_check(&credentials->identity, error);
}

char *identity_node_name(const struct identity *identity)
{
	X509 *certificate = identity->certificate ? read_certificate(identity->certificate) : NULL;
	char name[512] = "";

	if (certificate)
		libcrypto()->X509_NAME_get_text_by_NID(
			libcrypto()->X509_get_subject_name(certificate), NID_commonName, name,
			sizeof(name));
	libcrypto()->X509_free(certificate);
	return text_starts_with(name, KUBELET_PREFIX) ? xstrdup(name + strlen(KUBELET_PREFIX))
						      : NULL;
}

void identity_clear(struct identity *identity)
{
	free(identity->token);
	free(identity->certificate);
	free(identity->key);
	*identity = (struct identity){};
}

void credentials_clear(struct credentials *credentials)
{
	free(credentials->server);
	free(credentials->server_name);
	free(credentials->proxy);
	free(credentials->authority);
	identity_clear(&credentials->identity);
	strv_clear(&credentials->plugin.arguments);
	strmap_clear(&credentials->plugin.environment);
	free(credentials->plugin.api_version);
	free(credentials->plugin.install_hint);
	strmap_clear(&credentials->files);
	*credentials = (struct credentials){};
}
