/* What the sources of Node Feature Discovery's named values share. For the readers, in a helper. */
#pragma once

#include "base/memory.h"
#include "base/text.h"
#include "probes/source.h"

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define SYS_CPU "/sys/devices/system/cpu"

/*
 * Both give the trimmed text of a file for the caller to free, or NULL if there is none. A file
 * that cannot be read gives NULL too, and leaves the whole set unknown.
 */
char *values_read(struct fact_set *set, const char *directory, const char *name);
/* For the parts of /sys that a container has only if they are mounted under --host-root. */
char *values_read_host(const struct inquiry *inquiry, struct fact_set *set, const char *path);

/* Adds the paths of the directory's entries that match the glob. Failure is as above. */
void values_list(struct fact_set *set, const char *directory, const char *glob, struct strv *paths);

void values_put_truth(struct fact_set *set, const char *name, bool truth);
void values_put_number(struct fact_set *set, const char *name, long long number);
