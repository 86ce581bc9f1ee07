#include "tests/unit/world.h"

static const struct publisher {
	enum key key;
	enum driver driver;
	const char *value; /* NULL for the module's version */
} publishers[] = {
	{ KEY_A, DRIVER_A, "Ready" },	{ KEY_A_VERSION, DRIVER_A },
	{ KEY_SHARED, DRIVER_A, "a" },	{ KEY_B, DRIVER_B, "Ready" },
	{ KEY_SHARED, DRIVER_B, "b" },	{ KEY_C, DRIVER_C, "Ready" },
	{ KEY_GUARDED, DRIVER_C, "c" },
};

static bool is_live(const struct world *world, enum driver driver)
{
	return world->facts.modules.items[driver].state == MODULE_LIVE;
}

bool is_excused(const struct world *world, enum driver driver)
{
	const struct history *history = &world->histories[driver];

	switch (world->facts.modules.items[driver].state) {
	case MODULE_LIVE:
		return world->now < history->left_at + HOLD_DOWN;
	case MODULE_UNKNOWN:
		return history->was_excused || world->now >= history->unknown_since + WORLD_GRACE;
	default:
		return true;
	}
}

static bool is_skipped(const struct world *world, const struct stored *node, enum driver driver)
{
	return driver == DRIVER_B && world->has_rule_b && node->skips_b;
}

static bool is_active(const struct world *world, const struct stored *node, enum driver driver)
{
	if (driver == DRIVER_B)
		return world->has_rule_b && !node->skips_b;
	return driver == DRIVER_A || *node->labels[KEY_ZONE];
}

static bool is_listed(const struct stored *node, enum key key)
{
	size_t length = strlen(key_names[key]);

	for (const char *at = node->owned; (at = strstr(at, key_names[key])); at++)
		if (!at[length] || at[length] == ',')
			return true;
	return false;
}

static bool label_is_justified(const struct world *world, enum key key, const char *value)
{
	const struct stored *node = &world->base;

	if ((key == KEY_B || key == KEY_B_MANAGED) && !world->has_rule_b)
		return !value && is_listed(node, key);
	if (key == KEY_B_MANAGED)
		return !value == !node->skips_b;

	EACH(row, publishers) {
		bool active = is_active(world, node, row->driver);

		if (row->key != key)
			continue;
		if (value && active && is_live(world, row->driver) &&
		    text_equal(value, text_or(row->value, value)))
			return true;
		if (!value && (is_skipped(world, node, row->driver) ||
			       (active && !is_excused(world, row->driver))))
			return false;
	}
	return !value && key != KEY_FOREIGN && key != KEY_ZONE;
}

void expect_justified(const struct world *world, const struct change *change)
{
	bool justified = true;

	if (change_is_of(change, OUTPUT_LABEL))
		justified = label_is_justified(world, key_of(change->key), change->value);
	else if (change_is_of(change, OUTPUT_TAINT))
		justified = change->value ? is_excused(world, DRIVER_A) : is_live(world, DRIVER_A);
	/* The runner-up gets the shared key only when the winner has a reason to be gone. */
	if (text_equal(change->value, "b") && text_equal(change->old, "a"))
		justified &= is_excused(world, DRIVER_A);
	if (!justified)
		fail_msg("nothing calls for this: %s", change_describe(change));
}

/* "" for absent, or NULL if the agent has no say. */
static const char *final_value(const struct world *world, enum key key)
{
	const struct stored *node = &world->server.node;
	enum policy policy = world->server.policy;

	if (key == KEY_B && !world->has_rule_b)
		return world->wrote_b ? "" : NULL;
	if (key == KEY_B_MANAGED)
		return !world->has_rule_b ? NULL : node->skips_b ? "false" : "";
	EACH(row, publishers) {
		if (row->key != key)
			continue;
		if (is_skipped(world, node, row->driver))
			return NULL;
		if (!is_active(world, node, row->driver) || !is_live(world, row->driver))
			continue;
		if (key == KEY_GUARDED &&
		    (policy == POLICY_REFUSE_KEY || policy == POLICY_STRIP_KEY))
			return NULL;
		return text_or(row->value, world->facts.modules.items[row->driver].version);
	}
	return "";
}

const char *find_drift(const struct world *world)
{
	const struct stored *node = &world->server.node;
	bool ready = is_live(world, DRIVER_A);

	for (enum key key = KEY_FOREIGN + 1; key < KEY_ZONE; key++) {
		const char *value = final_value(world, key);

		if (value && !text_equal(value, node->labels[key]))
			return key_names[key];
		if (value && is_listed(node, key) != (*value != '\0'))
			return "the annotation";
	}
	if (is_skipped(world, node, DRIVER_B) && is_listed(node, KEY_B))
		return "a skipped rule's key in the annotation";
	if (world->server.policy != POLICY_REFUSE_TAINTS && ready != !(node->taints & TAINT_OWN))
		return "the taint";
	return text_equal(node->status, ready ? "True" : "False") ? NULL : "the condition";
}
