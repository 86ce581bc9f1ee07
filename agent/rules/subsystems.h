/* The names of Linux's common subsystems, for telling a slip from a name that we do not know. */
#pragma once

/* NULL if the name is a known one, or is like none: any driver may add a subsystem. */
const char *subsystem_probably_meant(const char *name);
