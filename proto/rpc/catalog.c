#include "proto/rpc/catalog.h"

#include <string.h>

#include "proto/util/table.h"

/* A valid catalog's slots are at least half empty, so a longer search means a broken one. */
#define MOST_PROBES 256

struct record_header {
    uint32_t question_size, body_size;
    int32_t status;
};

static uint32_t slots_for(uint64_t n_answers)
{
    return UINT32_C(4) << (63 - __builtin_clzll((n_answers - (n_answers > 0)) | 1));
}

static size_t index_size_for(uint64_t n_answers)
{
    return (1 + (size_t)slots_for(n_answers)) * sizeof(uint32_t);
}

uint64_t catalog_size(const struct catalog_builder *builder)
{
    return index_size_for(builder->n_answers) + builder->bytes.size;
}

static uint32_t number_at(struct bytes catalog, uint64_t index)
{
    uint32_t number = 0;
    if (index < catalog.size / sizeof number)
        memcpy(&number, catalog.data + index * sizeof number, sizeof number);
    return number;
}

static bool record_at(struct bytes catalog, uint64_t at, struct bytes *question,
                      struct answer *answer)
{
    struct record_header record;
    if (at == 0 || at + sizeof record > catalog.size)
        return false;
    memcpy(&record, catalog.data + at, sizeof record);
    at += sizeof record;
    if (at + record.question_size + record.body_size > catalog.size || record.status > 0)
        return false;
    *question = (struct bytes){catalog.data + at, record.question_size};
    *answer = (struct answer){.status = record.status,
                              .body = {question->data + question->size, record.body_size}};
    return true;
}

enum probe_result {
    PROBE_FOUND,
    PROBE_ABSENT,
    PROBE_GAVE_UP,
};

/* Sets `*index` to the last slot probed, counted in 32-bit words from the catalog's start. */
static enum probe_result probe(struct bytes catalog, struct bytes question, uint64_t *index,
                               struct answer *answer)
{
    uint32_t mask = number_at(catalog, 0) - 1;
    uint64_t first = hash_bytes(question.data, question.size);
    for (uint64_t slot = first; slot - first < MOST_PROBES; slot++) {
        struct bytes found;
        struct answer its_answer;
        *index = 1 + (slot & mask);
        if (!record_at(catalog, number_at(catalog, *index), &found, &its_answer))
            return PROBE_ABSENT;
        if (found.size == question.size && memcmp(found.data, question.data, found.size) == 0) {
            *answer = its_answer;
            return PROBE_FOUND;
        }
    }
    return PROBE_GAVE_UP;
}

void catalog_append(struct catalog_builder *builder, struct bytes question,
                    const struct answer *answer)
{
    struct record_header record = {(uint32_t)question.size, (uint32_t)answer->body.size,
                                   answer->status};
    buffer_append(&builder->bytes, &record, sizeof record);
    buffer_append(&builder->bytes, question.data, question.size);
    buffer_append(&builder->bytes, answer->body.data, answer->body.size);
    builder->n_answers++;
}

struct bytes catalog_finish(struct catalog_builder *builder)
{
    struct buffer *bytes = &builder->bytes;
    size_t used = index_size_for(builder->n_answers), size = catalog_size(builder);
    if (builder->n_answers == 0 || !buffer_reserve(bytes, used))
        return (struct bytes){"", 0};
    memmove(bytes->data + used, bytes->data, bytes->size);
    uint32_t *numbers = memset(bytes->data, 0, used);
    numbers[0] = slots_for(builder->n_answers);
    struct bytes question;
    struct answer answer;
    for (uint64_t at = used, next = at, index;
         catalog_next((struct bytes){bytes->data, size}, &next, &question, &answer); at = next) {
        if (probe((struct bytes){bytes->data, used}, question, &index, &answer) != PROBE_ABSENT)
            continue;
        numbers[index] = (uint32_t)used;
        memmove(bytes->data + used, bytes->data + at, next - at);
        used += next - at;
    }
    bytes->size = used;
    return buffer_bytes(bytes);
}

void catalog_reset(struct catalog_builder *builder)
{
    buffer_reset(&builder->bytes);
    builder->n_answers = 0;
}

bool catalog_find(struct bytes catalog, struct bytes question, struct answer *answer)
{
    return probe(catalog, question, &(uint64_t){0}, answer) == PROBE_FOUND;
}

bool catalog_next(struct bytes catalog, uint64_t *at, struct bytes *question, struct answer *answer)
{
    if (*at == 0)
        *at = (1 + (uint64_t)number_at(catalog, 0)) * sizeof(uint32_t);
    if (!record_at(catalog, *at, question, answer))
        return false;
    *at += sizeof(struct record_header) + question->size + answer->body.size;
    return true;
}
