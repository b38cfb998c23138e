/* One function for each kind of question. Each writes the answer's body, and returns its status. */
#ifndef WORKER_ANSWERS_H
#define WORKER_ANSWERS_H

#include "proto/question.h"
#include "server/worker/dataset.h"

int answer_describe(const struct dataset *dataset, struct writer *body);
int answer_chunks(const struct dataset *dataset, uint64_t page, struct writer *body);
/* A result of more than `max_bytes` is refused. */
int answer_elements(const struct dataset *dataset, const struct question *question,
                    uint64_t max_bytes, struct writer *body);

#endif
