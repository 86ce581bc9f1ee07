#include "probes/boot.h"

#include "base/file.h"

char *boot_id_read(void)
{
	CLEANUP(buffer_clear) struct buffer text = {};

	if (file_read(BOOT_ID_PATH, KIB, &text) < 0)
		return NULL;
	return xstrdup(text_trim(text.text));
}
