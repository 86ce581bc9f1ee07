#include "daemon/self_report.h"

#include "base/log.h"

static void update_holdup(struct self_report *report, const struct goal *goal)
{
	const struct losses *losses = &report->staging.losses;

	report->staging.accepted = &report->settings->accepted_losses;
	staging_update(&report->staging, goal);

	AUTO_FREE char *holdup = losses->count ? losses_describe(losses) : NULL;

	if (holdup && !text_equal(holdup, report->holdup))
		log_error("not ready, so that the rollout stops: %s", holdup);
	else if (!holdup && report->holdup)
		log_info("no changed rule holds up the rollout any more");
	text_assign(&report->holdup, TAKE(holdup));
}

char *self_report_describe(struct self_report *report, const struct goal *goal,
			   const struct catalogue *catalogue)
{
	if (report->settings->staged_rules)
		update_holdup(report, goal);
	return status_keeper_describe(&report->keeper,
				      &(struct status_inputs){ .goal = goal,
							       .catalogue = catalogue,
							       .losses = &report->staging.losses,
							       .now = time(NULL) });
}

void self_report_clear(struct self_report *report)
{
	status_keeper_clear(&report->keeper);
	staging_clear(&report->staging);
	free(TAKE(report->holdup));
}
