/* Growing delays with jitter, so that a fleet does not retry in step. The caller seeds it. */
#pragma once

#include "base/duration.h"

/* With the requests' time limit, this keeps recovery under 15 s. */
#define BACKOFF_CAP (8 * SEC)
/* The longest Retry-After that is obeyed. */
#define RETRY_AFTER_CAP (30 * SEC)

/* A time between `low` and `high`. */
usec_t jitter(uint64_t *seed, usec_t low, usec_t high);

/* `first`, doubled for each earlier failure, up to the cap; then cut by up to a half. */
usec_t backoff_delay(uint64_t *seed, usec_t first, unsigned earlier_failures, usec_t cap);
