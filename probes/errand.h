/* Carries an inquiry to a source's reader in a helper process, and the facts back. */
#pragma once

#include "base/worker.h"
#include "probes/source.h"

enum errand_kind {
	ERRAND_LIST,
	ERRAND_DESCRIBE,
	ERRAND_READ,
};

void errand_pack(enum errand_kind kind, const struct inquiry *inquiry, struct buffer *bytes);

/* The job that the helper runs. */
job_fn errand_run;

/* The reply to a listing is a set. To the others, it is a set of at most one instance. */
void errand_unpack_reply(struct wire *reply, struct fact_set *set);
