/*
 * Where the API server is, and how to prove who we are to it. Credentials own all that they hold.
 * Failures are a negative errno and a message, which never quotes a secret; -ENOTSUP means that
 * waiting will not help.
 */
#pragma once

#include "base/strmap.h"

struct identity {
	char *token;
	char *certificate, *key; /* PEM */
};

/* A kubeconfig's `exec` entry. It is absent if it has no arguments. */
struct plugin_command {
	struct strv arguments; /* the program first */
	struct strmap environment;
	char *api_version;
	char *install_hint;
	bool wants_cluster;
};

struct credentials {
	char *server;	   /* an https URL with no slash at its end */
	char *server_name; /* what its certificate must be for, if not the URL's host */
	char *proxy;	   /* "" for none */
	char *authority;   /* PEM */
	struct identity identity;
	struct plugin_command plugin;
	struct strmap files; /* each file that was read, with a stamp of its state */
};

/* Reads a file as text, and notes it among the files. */
int credentials_read_file(struct credentials *credentials, const char *path, char **text,
			  char **error);
int credentials_set_server(struct credentials *credentials, const char *url, char **error);
int credentials_set_proxy(struct credentials *credentials, const char *url, char **error);
/* Checks what a TLS library would refuse only later, and less clearly. */
int credentials_check(const struct credentials *credentials, char **error);
/* Whether one of the files has changed since it was read. */
bool credentials_are_outdated(const struct credentials *credentials);
void credentials_clear(struct credentials *credentials);

int identity_check(const struct identity *identity, char **error);
/* NAME from a certificate for system:node:NAME, or NULL. The caller frees it. */
char *identity_node_name(const struct identity *identity);
void identity_clear(struct identity *identity);
