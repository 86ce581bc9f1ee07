#include <stdio.h>

#include "cli/look.h"
#include "facts/recording.h"
#include "probes/survey.h"

static const char *find_doubt(const struct instance *instance)
{
	if (instance->doubt.cause)
		return instance->doubt.cause;
	FOREACH(property, instance->readings[PLACE_PROPERTY])
		if (property->doubt.cause)
			return property->doubt.cause;
	return NULL;
}

/* The recording says so too, but few would read it through. */
static void warn_of_unknown(const struct facts *facts)
{
	struct log_limit limit = {};

	FOREACH(set, facts->sets) {
		if (set->doubt.cause)
			log_limited(&limit, LOG_WARNING, "%s is unknown: %s", set->name,
				    set->doubt.cause);
		FOREACH(instance, set->instances)
			if (find_doubt(*instance))
				log_limited(&limit, LOG_WARNING, "%s is unknown: %s",
					    (*instance)->name, find_doubt(*instance));
	}
}

static enum exit_code run(const struct options *options)
{
	CLEANUP(look_clear) struct look look = {};
	struct prober *prober = &look.observer.prober;
	struct wants wants = {};
	enum exit_code code = look_open(&look, options);

	if (code != EXIT_YES)
		return code;

	wants_add_ruleset(&wants, &look.catalogue->ruleset);
	survey_add_sets(&wants, options->all ? SURVEY_ALL : SURVEY_COMMON);
	prober->diagnoses = true;
	prober_want(prober, &wants);
	workers_finish(look.workers);

	AUTO_FREE char *text = recording_write(&prober->facts);

	warn_of_unknown(&prober->facts);
	puts(text);
	return EXIT_YES;
}

const struct command facts_command = { "facts", COMMAND_FACTS, NULL,
				       "Print what the probes see, as JSON", run };
