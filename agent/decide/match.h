/* The one matcher: which instances meet a term, in three-valued logic. */
#pragma once

#include "facts/wants.h"

/* What terms are matched against. It borrows all three. */
struct scope {
	const struct facts *facts;
	const struct facts *derived; /* the sets that come from other rules */
	/*
	 * Matching adds what could change its answer with no event to say so. An answer that adds
	 * nothing is called firm.
	 */
	struct polls *polls;
};

struct match {
	enum truth truth;
	struct instances matched; /* borrowed, in order of their names */
	size_t unsure;		  /* how many more might match, were they readable */
};

/* The caller clears the match. A named instance that is absent can match, and is not listed. */
struct match term_match(const struct term *term, const struct scope *scope);
void match_clear(struct match *match);

/* The parts of that, for outputs and explanations. */

/* The term's set, or NULL. */
const struct fact_set *scope_set(const struct scope *scope, const struct term *term);
/* Why more instances than those listed may exist. It has no cause if none can. */
struct doubt scope_listing_doubt(const struct scope *scope, const struct term *term);
/* The instance of a named term. One that is not listed is made up in `stand_in`, owning nothing. */
const struct instance *scope_named(const struct scope *scope, const struct term *term,
				   struct instance *stand_in);
/* Adds, in order of their names, at least the instances that the term may select. */
void scope_candidates(const struct scope *scope, const struct term *term, struct instances *found);

enum truth instance_is_selected(const struct scope *scope, const struct term *term,
				const struct instance *instance);
enum truth instance_passes(const struct scope *scope, const struct term *term,
			   const struct instance *instance);
/* One test by itself, which for a glob is less strict than the term's tests together. */
enum truth instance_meets(const struct scope *scope, const struct term *term,
			  const struct instance *instance, const struct expression *test);
/* What the test is about, which is noted for polling if need be. Never NULL. */
const struct reading *scope_read(const struct scope *scope, const struct term *term,
				 const struct instance *instance, const struct expression *test,
				 struct reading *stand_in);
