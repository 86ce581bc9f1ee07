/* The features file on disk. These run as jobs in a helper, since any of them can block. */
#pragma once

#include "base/file.h"
#include "base/worker.h"

/* Node Feature Discovery ignores a larger file. */
#define NFD_FILE_MAX (64 * KIB)

/* What the file holds after a write. */
enum nfd_outcome {
	NFD_WRITTEN,
	NFD_REDUCED, /* the disk is full: it has lost the labels that went, but gained none */
	NFD_DELETED, /* not even that could be written */
	NFD_UNCHANGED,
};

/* Takes the path. Replies with the text, or NULL. It also clears a killed agent's leftovers. */
job_fn nfd_store_read;
/*
 * Takes the path, the text, the reduced text, and whether the file has a label that is no longer
 * true. Replies with the outcome, and a negative errno or 0.
 */
job_fn nfd_store_write;
/* Takes the path. Replies with a negative errno or 0. */
job_fn nfd_store_remove;
