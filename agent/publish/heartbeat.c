#include "publish/heartbeat.h"

#include "base/label.h"
#include "decide/readiness.h"

#define PROMISE_END "s)"
#define MAX_INTERVAL_DIGITS 8 /* a year has that many seconds */

/* The promised seconds, or 0. */
static time_t promise_in(const char *message)
{
	const char *bracket = strrchr(message, '(');

	if (!bracket || bracket == message || !text_starts_with(bracket - 1, HEARTBEAT_PROMISE))
		return 0;

	const char *number = bracket - 1 + strlen(HEARTBEAT_PROMISE);
	size_t digits = strspn(number, DIGITS);

	if (digits > MAX_INTERVAL_DIGITS || !text_equal(number + digits, PROMISE_END))
		return 0;
	return strtol(number, NULL, 10);
}

static json_object *own_condition(json_object *node)
{
	json_object *conditions = json_member(json_member(node, "status"), "conditions");

	for (size_t i = 0; i < json_length(conditions); i++) {
		json_object *condition = json_object_array_get_idx(conditions, i);

		if (text_equal(json_member_string(condition, "type"), CONDITION_TYPE))
			return condition;
	}
	return NULL;
}

struct heartbeat heartbeat_of(json_object *node)
{
	json_object *condition = own_condition(node);
	const char *last = json_member_string(condition, "lastHeartbeatTime");
	struct heartbeat heartbeat = { .kind = HEARTBEAT_NONE };

	if (!last || !timestamp_parse(last, &heartbeat.last))
		return heartbeat;
	heartbeat.interval = promise_in(text_or(json_member_string(condition, "message"), ""));
	if (heartbeat.interval)
		heartbeat.kind = HEARTBEAT_PROMISED;
	else if (text_equal(json_member_string(condition, "reason"), REASON_AGENT_STALE))
		heartbeat.kind = HEARTBEAT_EXPIRED;
	return heartbeat;
}

bool heartbeat_is_older(const struct heartbeat *heartbeat, time_t age, time_t now)
{
	return heartbeat->kind == HEARTBEAT_PROMISED && now - heartbeat->last > age;
}

void heartbeat_write_expiry(json_object *patch, const struct heartbeat *heartbeat, time_t now)
{
	json_object *conditions = json_set_array(json_set_object(patch, "status"), "conditions");
	json_object *condition = json_append_object(conditions);
	AUTO_FREE char *last = timestamp_format(heartbeat->last);
	AUTO_FREE char *changed = timestamp_format(now);
	AUTO_FREE char *message = xasprintf("the agent's heartbeat stopped at %s", last);

	json_set_string(condition, "type", CONDITION_TYPE);
	json_set_string(condition, "status", "Unknown");
	json_set_string(condition, "reason", REASON_AGENT_STALE);
	json_set_string(condition, "message", message);
	json_set_string(condition, "lastTransitionTime", changed);
}
