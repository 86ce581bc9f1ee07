#include "cli/options.h"

#include <errno.h>
#include <getopt.h>
#include <sys/stat.h>

#include "base/label.h"

#define DEFAULT_RULES SYSCONFDIR "/driverlabel/rules.d"
#define FIRST_ROW 256 /* above any short option */

enum option_type {
	OPTION_SWITCH,
	OPTION_TEXT,
	OPTION_PATHS,
	OPTION_DURATION,
	OPTION_KINDS,
	OPTION_WORDS,
};

struct option_row {
	const char *name;
	const char *operand;
	enum option_type type;
	size_t offset;
	unsigned commands;
	const char *help;
	const char *fallback;
	char letter;
};

#define AT(member) offsetof(struct options, member)
#define LOOKING (COMMAND_PROBE | COMMAND_FACTS | COMMAND_SYNC | COMMAND_RUN)
#define CLUSTER (COMMAND_SYNC | COMMAND_RUN | COMMAND_PRUNE | COMMAND_STATUS)

/* clang-format off */
static const struct option_row rows[] = {
	{ "output", "FORMAT", OPTION_TEXT, AT(output), COMMAND_PROBE | COMMAND_CHECK | COMMAND_STATUS,
	  "table or json; for probe, also labels", "table", 'o' },
	{ "selector", "SELECTOR", OPTION_TEXT, AT(selector), COMMAND_STATUS,
	  "only the Nodes with these labels", NULL, 'l' },
	{ "wait", "DURATION", OPTION_DURATION, AT(wait), COMMAND_PROBE,
	  "wait this long for the named rules to be ready" },
	{ "facts", "PATH", OPTION_TEXT, AT(facts), COMMAND_PROBE | COMMAND_CHECK,
	  "evaluate recorded facts, not this machine" },
	{ "against", "OLD", OPTION_PATHS, AT(against), COMMAND_CHECK,
	  "list what would be lost by leaving these rules" },
	{ "strict", NULL, OPTION_SWITCH, AT(strict), COMMAND_CHECK,
	  "fail on a warning too" },
	{ "all", NULL, OPTION_SWITCH, AT(all), COMMAND_FACTS,
	  "also record what rules written later may need" },
	{ "dry-run", NULL, OPTION_SWITCH, AT(dry_run), COMMAND_SYNC | COMMAND_PRUNE,
	  "print the changes, and exit 1 if there are any" },
	{ "force", NULL, OPTION_SWITCH, AT(force), COMMAND_SYNC,
	  "write a Node that seems to be another machine" },
	{ "all-nodes", NULL, OPTION_SWITCH, AT(all_nodes), COMMAND_PRUNE,
	  "every Node; needs an administrator's credential" },
	{ "stale", "DURATION", OPTION_TEXT, AT(stale), COMMAND_PRUNE,
	  "only Nodes whose heartbeat stopped this long ago" },
	{ "max-stale", "N|N%", OPTION_TEXT, AT(max_stale), COMMAND_PRUNE,
	  "do nothing if more Nodes are stale (10%)" },
	{ "listen", "HOST:PORT", OPTION_TEXT, AT(agent.listen), COMMAND_RUN,
	  "serve /healthz, /readyz and /metrics" },
	{ "taint", NULL, OPTION_SWITCH, AT(agent.goal.taint), COMMAND_RUN | COMMAND_SYNC,
	  "taint the Node while a required rule is not ready" },
	{ "taint-key", "KEY", OPTION_TEXT, AT(agent.goal.taint_key), CLUSTER,
	  "the key of that taint", TAINT_KEY },
	{ "publish", "KINDS", OPTION_KINDS, AT(agent.goal.publishes), COMMAND_RUN | COMMAND_SYNC,
	  "also annotations, taints or extendedResources" },
	{ "prune-on-exit", NULL, OPTION_SWITCH, AT(agent.prune_on_exit), COMMAND_RUN,
	  "remove the labels when stopped" },
	{ "features-file", "PATH", OPTION_TEXT, AT(agent.features_file), COMMAND_RUN,
	  "write a Node Feature Discovery file, not the Node" },
	{ "staged-rules", NULL, OPTION_SWITCH, AT(agent.staged_rules), COMMAND_RUN,
	  "be unready while a changed rule costs a label" },
	{ "accept-loss", "RULES", OPTION_WORDS, AT(agent.accepted_losses), COMMAND_RUN,
	  "but not for these, each RULE or RULE@DIGEST" },
	{ "heartbeat", "DURATION", OPTION_DURATION, AT(agent.goal.heartbeat), COMMAND_RUN,
	  "refresh the DriversReady condition this often" },
	{ "resync", "DURATION", OPTION_DURATION, AT(agent.resync), COMMAND_RUN,
	  "rescan, and reread the Node, this often", "10m" },
	{ "grace", "DURATION", OPTION_DURATION, AT(agent.grace), COMMAND_RUN,
	  "keep labels this long while a probe fails", "2m" },
	{ "hold-down", "DURATION", OPTION_DURATION, AT(agent.hold_down), COMMAND_RUN,
	  "delay the return of a flapping driver", "3s" },
	{ "timeout", "DURATION", OPTION_DURATION, AT(agent.timeout), CLUSTER,
	  "give up on a Node, or on listing them, after this", "30s" },
	{ "rules", "PATH", OPTION_PATHS, AT(agent.rules.paths), COMMAND_ANY,
	  "a file or directory; repeatable", DEFAULT_RULES },
	{ "rules-namespace", "NS", OPTION_TEXT, AT(agent.rules_namespace), LOOKING,
	  "also read the labelled ConfigMaps there" },
	{ "no-builtin-rules", NULL, OPTION_SWITCH, AT(no_builtin_rules), COMMAND_ANY,
	  "leave out the rules that are compiled in" },
	{ "host-root", "DIR", OPTION_TEXT, AT(agent.host_root), COMMAND_ANY,
	  "where the host's files are", "/" },
	{ "kubeconfig", "FILE", OPTION_TEXT, AT(agent.kubeconfig), COMMAND_ANY,
	  "else KUBECONFIG, the pod's, yours or the kubelet's" },
	{ "context", "NAME", OPTION_TEXT, AT(agent.context), COMMAND_ANY,
	  "else the kubeconfig's current context" },
	{ "node-name", "NAME", OPTION_TEXT, AT(agent.node_name), COMMAND_ANY,
	  "else NODE_NAME, the certificate's or the host name" },
	{ "verbose", NULL, OPTION_SWITCH, AT(verbose), COMMAND_ANY,
	  "log each request too", NULL, 'v' },
	{ "help", NULL, OPTION_SWITCH, AT(help), 0, NULL, NULL, 'h' },
	{ "version", NULL, OPTION_SWITCH, AT(version), 0 },
};
/* clang-format on */

static int set_kinds(bool *chosen, const char *list, const char *given_as, char **error)
{
	const char *names[OUTPUT_KIND_COUNT + 1] = {};
	CLEANUP(strv_clear) struct strv words = {};

	FOREACH_OUTPUT_KIND(kind)
		names[kind] = output_types[kind]->plural;
	strv_split(&words, list, ", ");
	FOREACH(word, words) {
		const char *nearest = text_nearest(*word, names);

		if (!text_equal(*word, nearest))
			return fail(error, -EINVAL,
				    "%s: \"%s\" is no kind of output; the nearest is %s", given_as,
				    *word, nearest);
		FOREACH_OUTPUT_KIND(kind)
			chosen[kind] |= names[kind] == nearest;
	}
	return 0;
}

static int set_value(struct options *options, const struct option_row *row, const char *value,
		     const char *given_as, char **error)
{
	void *member = (char *)options + row->offset;

	if (!*value)
		return fail(error, -EINVAL, "%s: the value is empty", given_as);
	switch (row->type) {
	case OPTION_SWITCH:
		return text_to_bool(value, member)
			       ? 0
			       : fail(error, -EINVAL, "%s: \"%s\" is neither true nor false",
				      given_as, value);
	case OPTION_DURATION:
		return duration_parse(value, member) ? 0
						     : fail(error, -EINVAL,
							    "%s: \"%s\" is not a duration such as "
							    "90s or 5m, of at most a year",
							    given_as, value);
	case OPTION_KINDS:
		return set_kinds(member, value, given_as, error);
	case OPTION_WORDS:
		strv_split(member, value, ",");
		break;
	case OPTION_PATHS:
		strv_add(member, value);
		break;
	case OPTION_TEXT:
		*(const char **)member = value;
		break;
	}
	return 0;
}

static const struct option_row *find_row(int code)
{
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		if (code == FIRST_ROW + (int)i || (code && code == rows[i].letter))
			return &rows[i];
	return NULL;
}

static int refuse_unknown(const char *argument, char **error)
{
	const char *names[ARRAY_SIZE(rows) + 1] = {};
	AUTO_FREE char *flag = xstrndup(argument, strcspn(argument, "="));

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		names[i] = rows[i].name;
	return fail(error, -EINVAL, "unknown flag %s; the nearest is --%s", flag,
		    text_nearest(flag + strspn(flag, "-"), names));
}

/* getopt_long() takes any unique prefix, so `prune --all` would prune every Node. */
static bool is_abbreviated(const char *argument, const struct option_row *row)
{
	return strcspn(argument, "=") != strlen("--") + strlen(row->name);
}

int options_parse(struct options *options, int argc, char **argv, char **error)
{
	struct option table[ARRAY_SIZE(rows) + 1] = {};
	int code, err = 0;

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		table[i] = (struct option){ rows[i].name,
					    rows[i].operand ? required_argument : optional_argument,
					    NULL, FIRST_ROW + (int)i };

	while (!err && (code = getopt_long(argc, argv, ":l:o:vh", table, NULL)) != -1) {
		const struct option_row *row = find_row(code);

		if (code == ':')
			return fail(error, -EINVAL, "%s needs a value", argv[optind - 1]);
		if (!row && optopt)
			return fail(error, -EINVAL, "unknown flag -%c", optopt);

		const char *argument = argv[optind - (optarg == argv[optind - 1] ? 2 : 1)];

		if (!row || (code >= FIRST_ROW && is_abbreviated(argument, row)))
			return refuse_unknown(argument, error);

		AUTO_FREE char *flag = xasprintf("--%s", row->name);

		options->given |= UINT64_C(1) << (row - rows);
		err = set_value(options, row, text_or(optarg, "true"), flag, error);
	}
	if (optind < argc && text_equal(argv[optind], "help")) {
		options->help = true;
		optind++;
	}
	for (int i = optind; i < argc; i++)
		strv_add(&options->operands, argv[i]);
	return err;
}

static int set_from_environment(struct options *options, const struct option_row *row, char **error)
{
	AUTO_FREE char *name = text_replace(xasprintf("DRIVERLABEL_%s", row->name), '-', '_');

	const char *value = getenv(text_upper(name));

	if (value && *value && row->type == OPTION_PATHS)
		strv_split((void *)((char *)options + row->offset), value, ":");
	else if (value && *value)
		return set_value(options, row, value, name, error);
	else if (row->fallback) {
		options->agent.rules.optional |= row->offset == AT(agent.rules.paths);
		return set_value(options, row, row->fallback, name, error);
	}
	return 0;
}

int options_finish(struct options *options, enum command_id command, char **error)
{
	struct stat root;

	options->agent.node_name_origin =
		options->agent.node_name ? "--node-name" : "DRIVERLABEL_NODE_NAME";
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		bool given = options->given >> i & 1, applies = rows[i].commands & command;

		if (given && !applies)
			return fail(error, -EINVAL, "%s does not take --%s",
				    options->operands.items[0], rows[i].name);
		if (!given && applies && set_from_environment(options, &rows[i], error) < 0)
			return -EINVAL;
	}
	free(options->operands.items[0]);
	VECTOR_REMOVE(options->operands, 0);
	options->agent.rules.builtin = !options->no_builtin_rules;

	/* With a mistyped root, every path would look absent. */
	if (stat(options->agent.host_root, &root) < 0 || !S_ISDIR(root.st_mode))
		return fail(error, -EINVAL, "--host-root %s is not a directory",
			    options->agent.host_root);
	if (options->agent.rules_namespace && !dns_name_is_valid(options->agent.rules_namespace))
		return fail(error, -EINVAL, "--rules-namespace: \"%s\" is no valid namespace",
			    options->agent.rules_namespace);
	if ((command & CLUSTER) && !options->agent.timeout)
		return fail(error, -EINVAL, "--timeout must be above zero");
	if ((command & CLUSTER) && !readiness_key_is_valid(options->agent.goal.taint_key))
		return fail(
			error, -EINVAL,
			"--taint-key: \"%s\" must be like a label's key, with no effect, and in "
			"no domain of Kubernetes' but cluster-autoscaler's",
			options->agent.goal.taint_key);
	return 0;
}

bool options_name_one_node(const struct options *options)
{
	return text_equal(options->agent.node_name_origin, "--node-name");
}

bool options_has_flag(const struct options *options, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		if (text_equal(rows[i].name, name))
			return options->given >> i & 1;
	return false;
}

void options_print(FILE *out, enum command_id command)
{
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		const struct option_row *row = &rows[i];
		AUTO_FREE char *flag = xasprintf("--%s %s", row->name, text_or(row->operand, ""));

		if ((row->commands & command) != command)
			continue;
		if (row->letter)
			fprintf(out, "  -%c, ", row->letter);
		fprintf(out, "%s%-22s%s", row->letter ? "" : "      ", flag, row->help);
		if (row->fallback)
			fprintf(out, " (%s)", row->fallback);
		fputc('\n', out);
	}
}

void options_clear(struct options *options)
{
	strv_clear(&options->agent.rules.paths);
	strv_clear(&options->agent.accepted_losses);
	strv_clear(&options->operands);
	strv_clear(&options->against);
}
