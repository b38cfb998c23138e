/*
 * Extras: answers to questions that a reader is likely to ask next. They are made exactly as if it
 * had, but only small successes are kept, so a failure here is nobody's business.
 */
#pragma once

#include "server/worker/answers/answering.h"

struct extra_list {
    struct buffer encoded;
    size_t count;
    uint64_t effort; /* in the time that a layout takes */
};

/* Follows up a lone question's answer with the dataset's chunk addresses, if they are one page. */
void unasked_follow_up(struct hdf5_file *file, const struct question *question,
                       struct extra_list *extras);
/* Describes the next name of the file's itinerary. False if there is none. */
bool unasked_describe_next(struct hdf5_file *file, struct extra_list *extras);
