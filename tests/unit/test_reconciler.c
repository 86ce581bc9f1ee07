/* The reconciler and its retries, one reply at a time. */
#include "base/backoff.h"
#include "tests/unit/unit.h"

#define RULES                                                                          \
	"rules: [{name: a, modules: a}, {name: b, modules: b}, {name: c, modules: c}," \
	"        {name: d, modules: d}]"
#define LIVE(name) #name ": {state: live}, "

struct rig {
	struct bench bench;
	struct reconciler reconciler;
	struct goal_settings settings;
	const char *status;
	usec_t wake;
};

static void rig_start(struct rig *rig, const char *rules, const char *facts)
{
	*rig = (struct rig){};
	bench_start(&rig->bench, rules, facts);
	reconciler_observe(&rig->reconciler, node_copy(&(struct node){ "n", "u", 10 }), false);
}

static void rig_clear(struct rig *rig)
{
	reconciler_clear(&rig->reconciler);
	bench_clear(&rig->bench);
}

/* "wait", "read", or the write, such as "+a -b"; "notes" if it has no change. */
static char *next(struct rig *rig)
{
	CLEANUP(goal_clear)
	struct goal goal = goal_build(&rig->bench.damper, rig->reconciler.node, &rig->settings);

	goal.status = xstrdup(rig->status);

	enum step step = reconciler_next(&rig->reconciler, &goal, rig->bench.now, &rig->wake);
	struct buffer out = {};

	if (step != STEP_WRITE)
		return xstrdup(step == STEP_WAIT ? "wait" : "read");
	if (!rig->reconciler.patch.changes.count)
		return xstrdup("notes");
	FOREACH(change, rig->reconciler.patch.changes) {
		const char *slash = strchr(change->key, '/');

		buffer_separate(&out, " ");
		buffer_printf(&out, "%c%s", change->value ? '+' : '-',
			      slash ? slash + 1 : change->id);
	}
	return buffer_take(&out);
}

static const struct patch *answer(struct rig *rig, enum reply_kind kind)
{
	struct reconciler *reconciler = &rig->reconciler;
	struct reply reply = { kind };

	if (kind == REPLY_OK && reconciler->in_flight == STEP_WRITE)
		reply.node = node_patched(reconciler->node, &reconciler->patch);
	else if (kind == REPLY_OK)
		reply.node = node_copy(reconciler->node);
	return reconciler_done(reconciler, reply, rig->bench.now);
}

static void exchange(struct rig *rig, const char *request, enum reply_kind kind)
{
	expect_text(next(rig), request, "the next request");
	answer(rig, kind);
}

/* Returns how long it was. */
static usec_t sit_out(struct rig *rig)
{
	usec_t start = rig->bench.now;

	expect_text(next(rig), "wait", "the next request");
	assert_true(rig->wake > start && rig->wake != NEVER);
	bench_step(&rig->bench, rig->wake - start, NULL);
	return rig->bench.now - start;
}

static void delete_label(struct rig *rig, const char *key, int version_change)
{
	struct node *node = node_copy(rig->reconciler.node);

	node->version += version_change;
	node_set_value(node, OUTPUT_LABEL, key, NULL);
	reconciler_observe(&rig->reconciler, node, false);
}

TEST(changes_share_a_write_and_only_one_is_in_flight)
{
	CLEANUP(rig_clear) struct rig rig;

	rig_start(&rig, RULES, "modules: {" LIVE(a) LIVE(b) "}");
	expect_text(next(&rig), "+a +b", "first");
	bench_step(&rig.bench, 1, "modules: {" LIVE(b) LIVE(c) "}");
	expect_text(next(&rig), "wait", "in flight");
	answer(&rig, REPLY_OK);
	exchange(&rig, "-a +c", REPLY_OK);
	delete_label(&rig, "driverlabel/c", -1);
	expect_text(next(&rig), "wait", "after a late watch event");
	assert_true(reconciler_in_sync(&rig.reconciler) && rig.wake == NEVER);
}

TEST(a_status_waits_for_the_first_verdict_of_every_rule)
{
	CLEANUP(rig_clear) struct rig rig;

	rig_start(&rig, RULES, NULL);
	rig.bench.facts.live = true;
	damper_evaluate(&rig.bench.damper, rig.bench.now);
	rig.status = "every rule is unknown";
	expect_text(next(&rig), "wait", "while the first reads are under way");
	bench_step(&rig.bench, 1, "modules: {}");
	expect_text(next(&rig), "notes", "when they have ended");
}

TEST(a_refused_batch_is_split_until_one_change_is_to_blame)
{
	CLEANUP(rig_clear) struct rig rig;

	rig_start(&rig, RULES, "modules: {" LIVE(a) "}");
	exchange(&rig, "+a", REPLY_OK);
	bench_step(&rig.bench, 1, "modules: {" LIVE(b) LIVE(c) LIVE(d) "}");
	exchange(&rig, "-a +b +c +d", REPLY_REFUSED);
	exchange(&rig, "-a", REPLY_OK);
	exchange(&rig, "+b +c +d", REPLY_REFUSED);
	exchange(&rig, "+b", REPLY_REFUSED);
	exchange(&rig, "+c", REPLY_OK);
	exchange(&rig, "+d", REPLY_OK);
	exchange(&rig, "notes", REPLY_OK);
	sit_out(&rig);
	assert_true(rig.reconciler.blocked && !reconciler_in_sync(&rig.reconciler));
	exchange(&rig, "+b", REPLY_OK);
}

TEST(a_lasting_refusal_is_retried_ever_more_rarely)
{
	CLEANUP(rig_clear) struct rig rig;
	usec_t pause = 0;

	rig_start(&rig, RULES, "modules: {" LIVE(a) "}");
	exchange(&rig, "+a", REPLY_REFUSED); /* with the state, which is blamed first */
	for (int i = 0; i < 120; i++) {
		exchange(&rig, "+a", REPLY_REFUSED);
		pause = sit_out(&rig);
		assert_in_range(pause, 250 * MSEC, i < 10 ? BACKOFF_CAP : 5 * MINUTE);
	}
	assert_true(pause > 2 * MINUTE);
}

TEST(a_reply_without_the_label_is_not_in_sync)
{
	CLEANUP(rig_clear) struct rig rig;

	rig_start(&rig, RULES, "modules: {" LIVE(a) "}");
	free(next(&rig));

	struct reply reply = { REPLY_OK, node_copy(rig.reconciler.node) };

	assert_false(reconciler_done(&rig.reconciler, reply, rig.bench.now)->changes.items->landed);
	sit_out(&rig);
	assert_false(reconciler_in_sync(&rig.reconciler));
}

TEST(a_lost_reply_is_settled_by_a_read_and_not_written_twice)
{
	CLEANUP(rig_clear) struct rig rig;

	rig_start(&rig, RULES, "modules: {" LIVE(a) "}");
	exchange(&rig, "+a", REPLY_FAILED);
	sit_out(&rig);
	expect_text(next(&rig), "read", "after the pause");

	struct reply reply = { REPLY_OK, node_patched(rig.reconciler.node, &rig.reconciler.patch) };

	assert_true(reconciler_done(&rig.reconciler, reply, rig.bench.now)->changes.items->landed);
	expect_text(next(&rig), "wait", "settled");
}

TEST(a_new_removal_does_not_wait_for_a_back_off)
{
	CLEANUP(rig_clear) struct rig rig;

	rig_start(&rig, RULES, "modules: {" LIVE(a) "}");
	exchange(&rig, "+a", REPLY_OK);
	bench_step(&rig.bench, 1, "modules: {" LIVE(a) LIVE(b) "}");
	exchange(&rig, "+b", REPLY_FAILED);
	bench_step(&rig.bench, 1, "modules: {" LIVE(b) "}");
	exchange(&rig, "-a", REPLY_OK);
}

TEST(failures_back_off_to_a_cap_and_retry_after_is_obeyed_up_to_its_own)
{
	CLEANUP(rig_clear) struct rig rig;
	usec_t pause = 0;

	rig_start(&rig, RULES, "modules: {}");
	rig.reconciler.stale = true;
	for (int i = 0; i < 80; i++) {
		exchange(&rig, "read", REPLY_FAILED);
		pause = sit_out(&rig);
	}
	assert_in_range(pause, BACKOFF_CAP / 2, BACKOFF_CAP);
	free(next(&rig));
	reconciler_done(&rig.reconciler, (struct reply){ REPLY_FAILED, NULL, HOUR }, rig.bench.now);
	assert_in_range(sit_out(&rig), RETRY_AFTER_CAP, 2 * RETRY_AFTER_CAP);
}

TEST(labels_go_without_a_version_after_two_conflicts)
{
	CLEANUP(rig_clear) struct rig rig;

	rig_start(&rig, RULES, "modules: {" LIVE(a) "}");
	for (int i = 0; i < 3; i++) {
		exchange(&rig, "+a", REPLY_CONFLICT);
		assert_int_equal(rig.reconciler.patch.unconditional, i == 2);
		exchange(&rig, "read", REPLY_OK);
	}
}

TEST(a_fight_over_a_label_slows_down_but_its_removal_does_not)
{
	CLEANUP(rig_clear) struct rig rig;

	rig_start(&rig, RULES, "modules: {" LIVE(a) "}");
	for (int i = 0; i < 9; i++) {
		exchange(&rig, "+a", REPLY_OK);
		assert_int_equal(rig.reconciler.patch.changes.items->repair, i > 0);
		delete_label(&rig, "driverlabel/a", 1);
	}
	assert_true(sit_out(&rig) >= SEC);
	exchange(&rig, "+a", REPLY_OK);
	assert_true(rig.reconciler.patch.changes.items->contested);
	bench_step(&rig.bench, 1, "modules: {}");
	exchange(&rig, "-a", REPLY_OK);
}

TEST(a_read_is_believed_even_if_its_version_is_older)
{
	CLEANUP(rig_clear) struct rig rig;

	rig_start(&rig, RULES, "modules: {" LIVE(a) "}");
	exchange(&rig, "+a", REPLY_OK);
	rig.reconciler.stale = true;
	expect_text(next(&rig), "read", "after a gap");
	reconciler_done(&rig.reconciler,
			(struct reply){ REPLY_OK, node_copy(&(struct node){ "n", "u", 3 }) },
			rig.bench.now);
	exchange(&rig, "+a", REPLY_OK);
}

TEST(the_condition_has_a_heartbeat_and_rewording_is_paced)
{
	CLEANUP(rig_clear) struct rig rig;

	rig_start(&rig, "rules: {name: r, required: true, modules: [a, b]}", "modules: {}");
	rig.settings.heartbeat = 5 * MINUTE;
	exchange(&rig, "+condition DriversReady", REPLY_OK);
	exchange(&rig, "notes", REPLY_OK);
	assert_int_equal(sit_out(&rig), 5 * MINUTE);
	exchange(&rig, "+condition DriversReady", REPLY_OK);
	bench_step(&rig.bench, 0, "modules: {" LIVE(a) "}");
	assert_int_equal(sit_out(&rig), 10 * SEC);
	exchange(&rig, "+condition DriversReady", REPLY_OK);
	assert_string_equal(rig.reconciler.node->condition.message,
			    "not ready: r (module b is not loaded) (heartbeat every 300s)");
}
