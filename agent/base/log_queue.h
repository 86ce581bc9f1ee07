/*
 * Lines on their way to standard error, for a process that must never wait for its log's reader.
 * A thread does the writing: the descriptor is shared, so it cannot be made non-blocking, and
 * poll() does not promise room on a terminal, or on a pipe that has other writers. There is one
 * queue in a process.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The prefix, which is borrowed, starts the line that says how many others were dropped. */
void log_queue_start(const char *warning_prefix);
/* False before the start, and in a forked child, which does not inherit the thread. */
bool log_queue_is_running(void);
/* Copies the line, which ends with a newline, or drops it if the queue is full. */
void log_queue_add(const char *line);
/* The lines that found the queue full or could not be written. */
uint64_t log_queue_dropped(void);
/* Waits until the queue is empty, for a second at most. */
void log_queue_drain(void);
