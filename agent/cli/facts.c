#include "cli/command.h"
#include "facts/recording.h"
#include "probes/diagnose.h"
#include "probes/prober.h"

static enum exit_code run(const struct options *options)
{
	CLEANUP(catalogue_freep)
	struct catalogue *catalogue = command_load_rules(&options->agent.rules);

	if (!catalogue)
		return EXIT_USAGE;

	CLEANUP(prober_clear) struct prober prober;

	prober_init(&prober, options->agent.host_root);
	wants_add_ruleset(&prober.wants, &catalogue->ruleset);
	wants_add_survey(&prober.wants);
	prober_scan(&prober, FACT_ALL);
	prober_diagnose(&prober);

	AUTO_FREE char *text = recording_write(&prober.facts);

	puts(text);
	return EXIT_YES;
}

const struct command facts_command = { "facts", COMMAND_FACTS, NULL,
				       "Print what the probes see, as JSON", run };
