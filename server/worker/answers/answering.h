/*
 * From a question about an open file to the body of its answer. An answer depends on nothing but
 * the question and that version of the file, which is what lets the daemon keep it.
 */
#pragma once

#include "proto/rpc/question.h"
#include "server/worker/answers/reference.h"
#include "server/worker/files/dataset.h"
#include "server/worker/files/named_object.h"

#define UNDEFINED_CAUSE "it has never been written, and has no fill value"

/* Fills the empty `body`, and returns the answer's status. For a walk, see answer_walk. */
int answer_question(struct hdf5_file *file, const struct question *question, struct buffer *body);

/* One function for each kind of question. `zone` must last until the answer is complete. */
int answer_describe(const struct dataset *dataset, msgpack_zone *zone, struct buffer *body);
int answer_describe_object(const struct named_object *object, bool skips_count, msgpack_zone *zone,
                           struct buffer *body);
int answer_attribute(struct hdf5_file *file, const struct named_object *object, const char *name,
                     uint64_t most_bytes, struct buffer *body);
int answer_list(struct hdf5_file *file, const struct named_object *object,
                const struct question *question, struct buffer *body);
int answer_link(const struct named_object *group, const char *name, msgpack_zone *zone,
                struct buffer *body);
int answer_details(struct hdf5_file *file, const struct question *question, msgpack_zone *zone,
                   struct buffer *body);
int answer_chunks(const struct dataset *dataset, const struct question *question,
                  struct buffer *body);
int answer_read(const struct dataset *dataset, const struct question *question,
                struct buffer *body);
/* `dataset` is NULL if the question names the type to convert from. */
int answer_convert(const struct dataset *dataset, const struct question *question,
                   msgpack_zone *zone, struct buffer *body);

/* Fills in the part of a layout that says where external storage lies. */
int describe_external(const struct dataset *dataset, msgpack_zone *zone, struct layout *layout);
int describe_attribute(const struct dataset *attribute, uint64_t address,
                       enum reference_naming naming, struct buffer *body);

/* A type as H5Tencode gives it, or no bytes. */
struct bytes encode_hdf5_type(hid_t type, msgpack_zone *zone);
/* As `named_type` in struct header_facts. */
uint64_t named_type_address(hid_t type);

/*
 * The two steps of answer_details. `object` must be closed, also after a failure, and is
 * KIND_ELSEWHERE if the name leads to nothing that opens. `dataset` is as from dataset_get.
 */
int open_any_object(struct hdf5_file *file, const char *name, msgpack_zone *zone,
                    struct named_object *object, struct dataset **dataset);
int answer_details_of(struct hdf5_file *file, const struct named_object *object,
                      const struct dataset *dataset, enum aspect aspect, struct buffer *body);
