/*
 * A kubeconfig is loaded from a scratch folder that also holds a token and a key pair. Loading
 * never runs an exec plugin, and the linker sends every read through the filter below.
 */
#include "kube/kubeconfig.h"

#include <errno.h>
#include <openssl/pem.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/fuzz/fuzz.h"

static const char *const names[] = { "config", "token", "pair.pem" };
static char *folder, *paths[ARRAY_SIZE(names)];

__typeof__(credentials_read_file) __real_credentials_read_file, __wrap_credentials_read_file;

int __wrap_credentials_read_file(struct credentials *credentials, const char *path, char **text,
				 char **error)
{
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		if (text_equal(path, paths[i]))
			return __real_credentials_read_file(credentials, path, text, error);
	return fail(error, -ENOENT, "%s: outside the scratch folder", path);
}

static EVP_PKEY *generate_key(void)
{
	EVP_PKEY_CTX *context = must(EVP_PKEY_CTX_new_id(EVP_PKEY_ED25519, NULL));
	EVP_PKEY *key = NULL;

	REQUIRE(EVP_PKEY_keygen_init(context) > 0 && EVP_PKEY_keygen(context, &key) > 0);
	EVP_PKEY_CTX_free(context);
	return key;
}

static void write_key_pair(const char *path)
{
	EVP_PKEY *key = generate_key();
	X509 *certificate = must(X509_new());
	FILE *file = must(fopen(path, "we"));

	X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
				   (const unsigned char *)"system:node:n", -1, -1, 0);
	X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
	X509_gmtime_adj(X509_getm_notAfter(certificate), 0);
	X509_set_pubkey(certificate, key);
	REQUIRE(X509_sign(certificate, key, NULL) && PEM_write_X509(file, certificate) &&
		PEM_write_PrivateKey(file, key, NULL, NULL, 0, NULL, NULL));
	fclose(file);
	X509_free(certificate);
	EVP_PKEY_free(key);
}

static void write_bytes(const char *path, const void *bytes, size_t size)
{
	/* Some file systems flush a file that is truncated and written again. */
	unlink(path);

	FILE *file = must(fopen(path, "we"));

	REQUIRE(fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

static void remove_folder(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		unlink(paths[i]);
	rmdir(folder);
}

static void make_folder(void)
{
	folder = path_join(text_or(getenv("TMPDIR"), "/tmp"), "driverlabel-fuzz.XXXXXX");
	REQUIRE(mkdtemp(folder));
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		paths[i] = path_join(folder, names[i]);
	atexit(remove_folder);
	write_bytes(paths[1], "secret\n", 7);
	write_key_pair(paths[2]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(credentials_clear) struct credentials credentials = {};
	AUTO_FREE char *error = NULL;

	if (!folder)
		make_folder();
	write_bytes(paths[0], data, size);
	if (kubeconfig_load(&(struct strv){ paths, 1 }, NULL, &credentials, &error)) {
		REQUIRE(error);
		return 0;
	}

	const struct identity *identity = &credentials.identity;

	REQUIRE(text_starts_with(credentials.server, "https://") && credentials.authority);
	REQUIRE(identity->token || identity->certificate || credentials.plugin.arguments.count);
	REQUIRE(!strpbrk(credentials.server, "\r\n") &&
		!strpbrk(text_or(identity->token, ""), "\r\n"));
	free(identity_node_name(identity));
	return 0;
}
