/* What is installed for the running kernel, through libkmod. For the readers, in a helper. */
#pragma once

#include <libkmod.h>

#include "base/strmap.h"

struct other_kernel {
	char *release;
	struct kmod_ctx *kmod;
};

struct module_index {
	char *directory;
	struct kmod_ctx *kmod;	/* it knows the host's modprobe.d */
	bool has_dependencies;	/* depmod has run, so a module that it lacks is not installed */
	bool has_builtin_index; /* or else libkmod knows of no built-in module */
	struct strmap builtin;	/* from the text file; see module_index_builtin() */
	bool has_read_builtin, has_listed_others;
	VECTOR(struct other_kernel) others;
};

/* A helper keeps it for a moment, since modules are read in runs. Valid until the next call. */
struct module_index *module_index_get(const char *host_root);

/* The names in modules.builtin, each with its spelling there. */
const struct strmap *module_index_builtin(struct module_index *index);
void module_index_list_installed(const struct module_index *index, struct strmap *names);
/* Adds the other kernel releases that have the module. */
void module_index_find_elsewhere(struct module_index *index, const char *name,
				 struct strv *releases);

void kmod_module_unrefp(struct kmod_module **module);
