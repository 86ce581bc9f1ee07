#include <errno.h>

#include "base/log.h"
#include "cli/command.h"

static enum exit_code run(const struct options *options)
{
	const struct daemon_settings *settings = &options->agent;

	if (settings->features_file && (settings->goal.taint || settings->goal.heartbeat)) {
		log_error("--taint and --heartbeat need the cluster, which --features-file does "
			  "not contact");
		return EXIT_USAGE;
	}
	FOREACH_OUTPUT_KIND(kind) {
		if (settings->features_file && kind != OUTPUT_LABEL &&
		    settings->goal.publishes[kind]) {
			log_error(
				"--publish %s needs the cluster: --features-file holds only labels",
				output_types[kind]->plural);
			return EXIT_USAGE;
		}
	}
	if ((settings->goal.heartbeat && settings->goal.heartbeat < SEC) ||
	    (settings->resync && settings->resync < SEC)) {
		log_error("--heartbeat and --resync must be at least 1s, or 0 for never");
		return EXIT_USAGE;
	}

	int err = daemon_run(settings);

	if (err)
		return err == -EINVAL ? EXIT_USAGE : EXIT_FAILED;
	return EXIT_YES;
}

const struct command run_command = { "run", COMMAND_RUN, NULL,
				     "Keep the Node matching, until stopped", run };
