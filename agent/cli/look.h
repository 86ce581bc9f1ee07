/*
 * A one-shot command's look at this machine: its rules, and the helpers that read for it, so that
 * the command ends even if a read does not.
 */
#pragma once

#include "cli/command.h"
#include "daemon/observer.h"

/* It starts zeroed, and must not move. */
struct look {
	struct event_base *loop;
	struct workers *workers;
	struct catalogue *catalogue;
	struct observer observer;
};

/*
 * Loads the rules, those of --rules-namespace too, and logs their problems. After EXIT_USAGE the
 * catalogue still has the rules of the good files. Another team's broken ConfigMap is no failure.
 */
enum exit_code look_open(struct look *look, const struct options *options);
void look_clear(struct look *look);
