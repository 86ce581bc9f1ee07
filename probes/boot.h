/* Which boot this is. */
#pragma once

#define BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"

/* The kernel answers from memory, so this cannot block. NULL if it is hidden. The caller frees it.
 */
char *boot_id_read(void);
