/*
 * Random schedules of trouble, each followed by calm. Every write is checked as it is sent, and
 * the Node when the agent comes to rest.
 */
#include "tests/unit/world.h"

#define SCHEDULES 5000 /* the run-simulation target asks for more */
#define MAX_EVENTS 12
#define MAX_REQUESTS 1000
#define RECOVERY (20 * SEC)
#define CALM_LATENCY (5 * MSEC)

#define RULES_A_AND_C                                                    \
	"rules:\n"                                                       \
	"- {name: a, modules: a, labels: {shared: a}, required: true}\n" \
	"- {name: c, modules: c, labels: {guarded: c}, nodeSelector: {matchLabels: {zone: x}}}\n"

static struct ruleset rulesets[2]; /* without rule b, and with it */

static usec_t after_latency(const struct world *world)
{
	return world->now + 1 + random_below((unsigned)world->latency);
}

static void decide(struct world *world)
{
	struct reconciler *reconciler = &world->reconciler;

	if (reconciler->in_flight != STEP_WAIT)
		return;

	const struct goal_settings settings = { .taint = true, .now = world->now };
	CLEANUP(goal_clear)
	struct goal goal = goal_build(&world->damper, reconciler->node, &settings);
	enum step step = reconciler_next(reconciler, &goal, world->now, &world->wake_at);

	assert_true(step != STEP_WAIT || world->wake_at > world->now);
	if (step == STEP_WAIT)
		return;
	assert_true(world->now >= world->quiet_until);
	assert_true(world->requests++ < MAX_REQUESTS);
	world->serve_at = after_latency(world);
	world->wake_at = NEVER;
	trace("%.3f   agent %s", (double)world->now / SEC, step == STEP_READ ? "reads" : "writes");
	if (step == STEP_READ)
		return;
	world->base = stored_of(reconciler->node);
	FOREACH(change, reconciler->patch.changes) {
		trace("             %s: %s%s", change->key, text_or(change->value, "(removed)"),
		      reconciler->patch.unconditional ? ", forced" : "");
		expect_justified(world, change);
	}
}

static void evaluate(struct world *world)
{
	damper_evaluate(&world->damper, world->now);
	world->damper_at = damper_advance(&world->damper, world->now);
}

static void serve(struct world *world)
{
	struct server *server = &world->server;
	bool writing = world->reconciler.in_flight == STEP_WRITE;
	bool had_b = *server->node.labels[KEY_B];

	world->reply =
		server_serve(server, writing ? &world->reconciler.patch : NULL, &world->base);
	world->wrote_b |= !had_b && *server->node.labels[KEY_B] && !server->node.skips_b;
	world->serve_at = NEVER;
	world->reply_at = after_latency(world);
	trace("%.3f   server answers %d; version %u owns %s", (double)world->now / SEC,
	      world->reply.kind, (unsigned)server->node.version, server->node.owned);
}

static void take_reply(struct world *world)
{
	if (world->reply.retry_after)
		world->quiet_until = world->now + world->reply.retry_after;
	reconciler_done(&world->reconciler, world->reply, world->now);
	world->reply = (struct reply){};
	world->reply_at = NEVER;
}

/* False if the agent already knew better. */
static bool take_watch_event(struct world *world)
{
	const struct stored *event =
		&world->server.events[world->server.delivered++ % WATCH_CAPACITY];
	const struct node *before = world->reconciler.node;
	uint64_t known = before ? before->version : 0;

	trace("%.3f   watch shows version %u", (double)world->now / SEC, (unsigned)event->version);
	world->watch_at = NEVER;
	reconciler_observe(&world->reconciler, node_of(event), !event->exists);
	if (world->reconciler.node && world->reconciler.node->version < known)
		fail_msg("the agent's picture of the Node went back in time");
	return world->reconciler.node != before;
}

/* Runs the next thing that is due by the deadline, if there is one. */
static bool step(struct world *world, usec_t deadline)
{
	if (world->watch_at == NEVER && world->server.delivered < world->server.sent)
		world->watch_at = after_latency(world) + (one_in(4) ? 5 * world->latency : 0);

	usec_t next = MIN(MIN(world->damper_at, world->wake_at),
			  MIN(MIN(world->serve_at, world->reply_at), world->watch_at));

	if (next > deadline)
		return false;
	world->now = next;
	if (next == world->damper_at)
		world->damper_at = damper_advance(&world->damper, next);
	else if (next == world->serve_at)
		serve(world);
	else if (next == world->reply_at)
		take_reply(world);
	else if (next == world->watch_at && !take_watch_event(world))
		return true;
	decide(world);
	return true;
}

static void run_for(struct world *world, usec_t duration)
{
	usec_t until = world->now + duration;

	while (step(world, until))
		continue;
	world->now = until;
}

static void set_driver(struct world *world, enum driver driver, enum module_state state)
{
	struct module_fact *module = &world->facts.modules.items[driver];
	struct history *history = &world->histories[driver];

	trace("%.3f module %s is %s", (double)world->now / SEC, module->name,
	      module_state_names[state]);
	if (module->state == MODULE_LIVE && state == MODULE_ABSENT)
		history->left_at = world->now;
	if (module->state != MODULE_UNKNOWN && state == MODULE_UNKNOWN)
		*history =
			(struct history){ history->left_at, world->now, is_excused(world, driver) };
	module->state = state;
	if (driver == DRIVER_A)
		text_assign(&module->version,
			    state == MODULE_LIVE ? xstrdup(ONE_OF("1", "2")) : NULL);
}

static void stop_agent(struct world *world)
{
	/* A write that is on its way may still arrive. */
	if (world->serve_at != NEVER && one_in(2))
		serve(world);
	node_free(TAKE(world->reply.node));
	reconciler_clear(&world->reconciler);
	damper_clear(&world->damper);
}

static void start_agent(struct world *world)
{
	world->damper = (struct damper){ WORLD_GRACE, HOLD_DOWN, &world->facts };
	world->reconciler = (struct reconciler){ .retries.seed = random_below(1000) };
	world->serve_at = world->reply_at = world->watch_at = NEVER;
	world->server.delivered = world->server.sent;
	world->quiet_until = 0;
	damper_set_rules(&world->damper, &rulesets[world->has_rule_b]);
	evaluate(world);
}

static void replace_node(struct world *world, bool exists)
{
	struct stored *node = &world->server.node;

	trace("%.3f the Node is %s", (double)world->now / SEC, exists ? "made anew" : "deleted");
	if (node->exists) {
		node->exists = false;
		server_commit(&world->server);
	}
	world->wrote_b = false;
	if (!exists)
		return;
	*node = (struct stored){ true, node->uid + 1, node->version };
	SET_TEXT(node->labels[KEY_FOREIGN], "x");
	SET_TEXT(node->labels[KEY_ZONE], one_in(4) ? NULL : "x");
	server_commit(&world->server);
}

static void edit_node(struct world *world)
{
	struct stored *node = &world->server.node;
	unsigned what = random_below(KEY_COUNT + 5);

	if (!node->exists)
		return;
	trace("%.3f someone edits %s (%u)", (double)world->now / SEC,
	      what < KEY_COUNT ? key_names[what] : "taints or annotations", what);
	if (what < KEY_COUNT)
		SET_TEXT(node->labels[what], one_in(2) ? "x" : NULL);
	else if (what < KEY_COUNT + 2)
		node->taints ^= what == KEY_COUNT ? TAINT_OWN : TAINT_FOREIGN;
	else if (what < KEY_COUNT + 4)
		node->skips_b = !node->skips_b;
	else
		SET_TEXT(node->owned, NULL);
	world->wrote_b &= what != KEY_B && *node->owned && !node->skips_b;
	server_commit(&world->server);
}

static void disturb_agent(struct world *world)
{
	unsigned what = random_below(3);

	trace("%.3f %s", (double)world->now / SEC,
	      (const char *[]){ "restart", "rule b comes or goes", "the watch breaks" }[what]);
	if (what == 0) {
		stop_agent(world);
		start_agent(world);
	} else if (what == 1) {
		world->has_rule_b = !world->has_rule_b;
		damper_set_rules(&world->damper, &rulesets[world->has_rule_b]);
		evaluate(world);
	} else {
		/* A new watch starts with the Node as it is, if there is one. */
		world->server.delivered = world->server.sent - world->server.node.exists;
		world->watch_at = NEVER;
		world->reconciler.stale = true;
	}
}

static void disturb(struct world *world)
{
	static const enum module_state states[] = { MODULE_LIVE, MODULE_LIVE, MODULE_ABSENT,
						    MODULE_ABSENT, MODULE_UNKNOWN };
	unsigned what = random_below(16);

	if (what < 6) {
		enum driver driver = random_below(DRIVER_COUNT);

		set_driver(world, driver, states[random_below(ARRAY_SIZE(states))]);
		evaluate(world);
		decide(world);
	} else if (what < 9) {
		disturb_agent(world);
		decide(world);
	} else if (what < 12) {
		edit_node(world);
	} else if (what < 13) {
		replace_node(world, !one_in(3));
	} else if (what < 15) {
		world->server.fault = random_below(FAULT_COUNT);
	} else {
		world->server.policy = random_below(POLICY_COUNT);
	}
	trace("           fault %d, policy %d", world->server.fault, world->server.policy);
}

static bool is_at_rest(const struct world *world)
{
	const struct reconciler *reconciler = &world->reconciler;

	return reconciler->in_flight == STEP_WAIT && world->damper_at == NEVER &&
	       world->server.delivered == world->server.sent && !reconciler->stale &&
	       (reconciler_in_sync(reconciler) || reconciler->blocked) && !find_drift(world);
}

static void expect_convergence(struct world *world)
{
	usec_t deadline = world->now + RECOVERY;

	trace("%.3f calm", (double)world->now / SEC);
	world->latency = CALM_LATENCY;
	world->server.fault = FAULT_NONE;
	if (world->server.policy == POLICY_REFUSE_ALL)
		world->server.policy = POLICY_NONE;
	if (!world->server.node.exists)
		replace_node(world, true);
	while (!is_at_rest(world)) {
		if (step(world, deadline))
			continue;
		fail_msg("no convergence: %s", text_or(find_drift(world), "the agent is busy"));
	}
}

static void expect_quiet_restart(struct world *world)
{
	/* The state may still be waiting for its turn. */
	run_for(world, MINUTE);

	unsigned writes = world->server.writes;

	trace("%.3f a restart with nothing changed", (double)world->now / SEC);
	stop_agent(world);
	start_agent(world);
	decide(world);
	run_for(world, MINUTE);
	assert_int_equal(world->server.writes, writes);
	assert_true(reconciler_in_sync(&world->reconciler));
	assert_true(world->wake_at == NEVER || world->server.policy == POLICY_REFUSE_NOTES);
}

/* One driver leaves just as another, whose label the policy may refuse, arrives. */
static void expect_prompt_removal(struct world *world)
{
	usec_t deadline = MAX(world->now, world->quiet_until + THROTTLE) + 20 * CALM_LATENCY;

	set_driver(world, DRIVER_A, MODULE_ABSENT);
	set_driver(world, DRIVER_C, MODULE_LIVE);
	evaluate(world);
	decide(world);
	while (*world->server.node.labels[KEY_A]) {
		if (!step(world, deadline))
			fail_msg("%s outlived its driver", key_names[KEY_A]);
	}
}

static void run_schedule(void)
{
	static const usec_t pauses[] = { 2 * MSEC, 30 * MSEC, 300 * MSEC, 3 * SEC };
	static struct world storage;
	struct world *world = &storage;

	memset(world, 0, offsetof(struct world, server.events));
	world->server.sent = world->server.delivered = 0;
	world->now = MINUTE;
	world->latency = one_in(2) ? CALM_LATENCY : 200 * MSEC;
	world->has_rule_b = true;
	world->server.policy = random_below(POLICY_COUNT);
	world->server.fault = random_below(FAULT_COUNT);
	for (enum driver driver = 0; driver < DRIVER_COUNT; driver++) {
		facts_add_module(&world->facts, (char[]){ (char)('a' + driver), '\0' });
		set_driver(world, driver, one_in(3) ? MODULE_ABSENT : MODULE_LIVE);
	}
	replace_node(world, true);
	start_agent(world);
	decide(world);

	for (unsigned events = 1 + random_below(MAX_EVENTS); events; events--) {
		run_for(world, random_below((unsigned)pauses[random_below(4)]));
		disturb(world);
	}
	expect_convergence(world);
	if (reconciler_in_sync(&world->reconciler) && one_in(2))
		expect_quiet_restart(world);
	else
		expect_prompt_removal(world);
	stop_agent(world);
	facts_clear(&world->facts);
	server_forget_states();
}

TEST(the_node_converges_and_never_flaps_under_any_schedule)
{
	rulesets[0] = rules_from(RULES_A_AND_C);
	rulesets[1] = rules_from(RULES_A_AND_C "- {name: b, modules: b, labels: {shared: b}}\n");
	for_each_seed(SCHEDULES, run_schedule);
	ruleset_clear(&rulesets[0]);
	ruleset_clear(&rulesets[1]);
}
