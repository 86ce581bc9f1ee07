/*
 * Which proxy leads to a server. libcurl reads the variables differently from kubectl and the
 * kubelet, whose settings people reuse, so this follows their reading.
 */
#pragma once

#include "kube/url.h"

/* The proxy's URL as libcurl wants it, or "" for none. The caller frees it. */
char *proxy_from_environment(const struct url *server);
/* libcurl's spelling of a proxy URL that was written for kubectl. The caller frees it. */
char *proxy_for_libcurl(const char *url);

/* Whether this value of NO_PROXY covers the server. */
bool proxy_is_bypassed(const char *no_proxy, const struct url *server);
