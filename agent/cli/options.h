/* The command line and the DRIVERLABEL_* variables, from one table. */
#pragma once

#include <stdio.h>

#include "daemon/daemon.h"

/* Bits, to say which commands an option is for. */
enum command_id {
	COMMAND_PROBE = 1 << 0,
	COMMAND_FACTS = 1 << 1,
	COMMAND_SYNC = 1 << 2,
	COMMAND_RUN = 1 << 3,
	COMMAND_PRUNE = 1 << 4,
	COMMAND_CHECK = 1 << 5,
	COMMAND_STATUS = 1 << 6,
	COMMAND_ANY = (1 << 7) - 1,
};

/* It owns its lists; other strings are borrowed from the arguments and the environment. */
struct options {
	struct daemon_settings agent;
	struct strv operands; /* the command first, until options_finish() */
	struct strv against;
	const char *output, *facts;
	const char *selector, *stale, *max_stale;
	usec_t wait;
	bool no_builtin_rules, dry_run, force, all_nodes, verbose, help, version;
	bool strict, all;
	uint64_t given; /* a bit for each row of the table */
};

/* Failures are -EINVAL and a message. */
int options_parse(struct options *options, int argc, char **argv, char **error);
/* Refuses flags that are not the command's, and fills in the rest from variables and defaults. */
int options_finish(struct options *options, enum command_id command, char **error);
/* Whether --node-name was given as a flag. Its variable is the agent's, and narrows no list. */
bool options_name_one_node(const struct options *options);
/* Whether it was on the command line, and did not come from a variable or a default. */
bool options_has_flag(const struct options *options, const char *name);
void options_print(FILE *out, enum command_id command);
void options_clear(struct options *options);
