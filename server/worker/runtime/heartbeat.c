#include "server/worker/runtime/heartbeat.h"

#include <stdlib.h>

#include "proto/wire/segment.h"

/* A question that has read this many times its file's size in metadata is taken to be looping. */
#define MOST_PASSES 16

static struct progress unwatched, *progress = &unwatched;
static uint64_t metadata_bytes;

bool heartbeat_init(void)
{
    void *page = NULL;
    if (segment_map_writable(WORKER_PROGRESS_FD, sizeof *progress, &page))
        return false;
    progress = page;
    close(WORKER_PROGRESS_FD);
    return true;
}

struct progress *heartbeat_page(void)
{
    return progress;
}

void heartbeat_start_job(void)
{
    heartbeat_turn_to(NO_QUESTION);
    progress->jobs_started++;
}

void heartbeat_finish_job(void)
{
    progress->jobs_finished++;
}

void heartbeat_turn_to(uint64_t question)
{
    metadata_bytes = 0;
    progress->question = question;
    progress->steps++;
}

void heartbeat_note_read(bool raw, uint64_t size, uint64_t file_size)
{
    metadata_bytes += raw ? 0 : size;
    if (raw || metadata_bytes / MOST_PASSES < file_size)
        progress->steps++;
}

void heartbeat_give_up(enum shortage shortage, uint64_t refused_bytes)
{
    progress->refused_bytes = refused_bytes;
    progress->shortage = shortage;
    _exit(EXIT_FAILURE);
}
