/* One function for each kind of question. Each writes the answer's body, and returns its status. */
#ifndef WORKER_ANSWERS_H
#define WORKER_ANSWERS_H

#include "proto/rpc/question.h"
#include "server/worker/dataset.h"
#include "server/worker/object.h"

int answer_describe(const struct dataset *dataset, struct buffer *body);
/* For anything but a dataset. */
int answer_describe_object(const struct object *object, struct buffer *body);
int answer_attribute(struct file *file, const struct object *object, const char *name,
                     struct buffer *body);
int answer_list(struct file *file, const struct object *object, const struct question *question,
                struct buffer *body);
int answer_chunks(const struct dataset *dataset, const struct question *question,
                  struct buffer *body);
int answer_elements(const struct dataset *dataset, const struct question *question,
                    struct buffer *body);

/* QUESTION_CONVERT, with and without a type to convert from. */
int answer_numbers(const struct question *question, struct buffer *body);
int answer_stored(const struct dataset *dataset, const struct question *question,
                  struct buffer *body);

#endif
