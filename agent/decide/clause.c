#include "decide/clause.h"

enum truth check_holds(const struct check *check, const struct scope *scope)
{
	size_t start = scope->polls->count;
	enum truth all = TRUTH_YES;

	FOREACH(term, check->terms) {
		size_t mark = scope->polls->count;
		CLEANUP(match_clear) struct match match = term_match(term, scope);

		if (polls_settle(scope->polls, start, mark, match.truth))
			return TRUTH_NO;
		all = truth_and(all, match.truth);
	}
	return all;
}

enum truth checks_hold(const struct checks *checks, const struct scope *scope)
{
	size_t start = scope->polls->count;
	enum truth all = TRUTH_YES;

	FOREACH(check, *checks) {
		size_t mark = scope->polls->count;
		enum truth truth = check_holds(check, scope);

		if (polls_settle(scope->polls, start, mark, truth))
			return TRUTH_NO;
		all = truth_and(all, truth);
	}
	return all;
}

static struct outcome any_branch(const struct clause *clause, const struct scope *scope)
{
	struct outcome any = { truth_of(!clause->branches.count) };

	FOREACH(branch, clause->branches) {
		size_t mark = scope->polls->count;
		enum truth truth = checks_hold(branch, scope);

		if (truth == TRUTH_YES && !any.branch) {
			any.branch = branch;
			any.branch_in_doubt = any.truth == TRUTH_UNKNOWN;
		}
		any.truth = truth_or(any.truth, truth);

		bool holds_firmly = truth == TRUTH_YES && scope->polls->count == mark;

		if (holds_firmly)
			break;
	}
	return any;
}

struct outcome clause_evaluate(const struct clause *clause, const struct scope *scope)
{
	size_t start = scope->polls->count;
	enum truth all = checks_hold(&clause->all, scope);

	if (polls_settle(scope->polls, start, start, all))
		return (struct outcome){ TRUTH_NO };

	size_t mark = scope->polls->count;
	struct outcome outcome = any_branch(clause, scope);

	polls_settle(scope->polls, start, mark, outcome.truth);
	outcome.truth = truth_and(outcome.truth, all);
	return outcome;
}
