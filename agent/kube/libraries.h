/*
 * libcurl and libcrypto, loaded on first use. A distribution's libcurl brings some thirty libraries
 * with it, and loading those would be most of the time that `probe` takes. If one is missing, the
 * process ends with a message, as it would have at the hands of the dynamic loader.
 */
#pragma once

#define CURL_DISABLE_DEPRECATION /* of curl_multi_socket_all(), which has no successor */
#include <curl/curl.h>
#include <openssl/err.h>
#include <openssl/pem.h>

/* clang-format off */
#define LIBCURL_FUNCTIONS(each) \
	each(easy_cleanup) each(easy_escape) each(easy_getinfo) each(easy_init) each(easy_setopt) \
	each(easy_strerror) each(free) each(getdate) each(global_cleanup) each(global_init) \
	each(multi_add_handle) each(multi_assign) each(multi_cleanup) each(multi_info_read) \
	each(multi_init) each(multi_remove_handle) each(multi_setopt) each(multi_socket_action) \
	each(multi_socket_all) each(slist_append) each(slist_free_all) \
	each(url) each(url_cleanup) each(url_get) each(url_set)

#define LIBCRYPTO_FUNCTIONS(each) \
	each(BIO_free) each(BIO_new_mem_buf) each(ERR_clear_error) \
	each(EVP_DecodeFinal) each(EVP_DecodeInit) each(EVP_DecodeUpdate) each(EVP_EncodeBlock) \
	each(EVP_ENCODE_CTX_free) each(EVP_ENCODE_CTX_new) each(EVP_PKEY_free) \
	each(PEM_read_bio_PrivateKey) each(PEM_read_bio_X509) \
	each(X509_check_private_key) each(X509_free) each(X509_get_subject_name) \
	each(X509_NAME_get_text_by_NID)
/* clang-format on */

#define LIBCURL_MEMBER(name) __typeof__(curl_##name) *(name);
#define LIBCRYPTO_MEMBER(name) __typeof__(name) *(name);

struct libcurl {
	LIBCURL_FUNCTIONS(LIBCURL_MEMBER)
};

struct libcrypto {
	LIBCRYPTO_FUNCTIONS(LIBCRYPTO_MEMBER)
};

/* libcurl()->easy_init() is curl_easy_init(). */
const struct libcurl *libcurl(void);
const struct libcrypto *libcrypto(void);
