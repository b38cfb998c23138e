#include "proto/rpc/catalog.h"

#include <string.h>

#include "proto/util/table.h"

/* Honest catalogs are half empty, so a longer search means a broken one. */
#define MOST_PROBES 256

struct record_header {
    uint32_t question_size, body_size;
    int32_t status;
};

static uint32_t slots_for(uint64_t n_answers)
{
    return UINT32_C(4) << (63 - __builtin_clzll((n_answers - (n_answers > 0)) | 1));
}

uint64_t catalog_size(uint64_t n_answers, uint64_t content)
{
    return (1 + (uint64_t)slots_for(n_answers)) * sizeof(uint32_t) +
           n_answers * sizeof(struct record_header) + content;
}

struct catalog_writer catalog_start(void *bytes, uint64_t n_answers)
{
    uint32_t *numbers = bytes;
    numbers[0] = slots_for(n_answers);
    return (struct catalog_writer){bytes, (1 + (size_t)numbers[0]) * sizeof *numbers};
}

void catalog_add(struct catalog_writer *writer, struct bytes question, const struct answer *answer)
{
    uint32_t *slots = (uint32_t *)writer->bytes + 1, mask = slots[-1] - 1;
    uint64_t slot = hash_bytes(question.data, question.size);
    while (slots[slot & mask])
        slot++;
    slots[slot & mask] = (uint32_t)writer->used;
    struct record_header record = {(uint32_t)question.size, (uint32_t)answer->body.size,
                                   answer->status};
    char *end = mempcpy(writer->bytes + writer->used, &record, sizeof record);
    end = mempcpy(end, question.data, question.size);
    end = mempcpy(end, answer->body.data, answer->body.size);
    writer->used = (size_t)(end - writer->bytes);
}

static uint32_t number_at(struct bytes catalog, uint64_t index)
{
    uint32_t number = 0;
    if (index < catalog.size / sizeof number)
        memcpy(&number, catalog.data + index * sizeof number, sizeof number);
    return number;
}

bool catalog_find(struct bytes catalog, struct bytes question, struct answer *answer)
{
    uint32_t mask = number_at(catalog, 0) - 1;
    uint64_t first = hash_bytes(question.data, question.size);
    for (uint64_t slot = first; slot - first < MOST_PROBES; slot++) {
        uint64_t at = number_at(catalog, 1 + (slot & mask));
        struct record_header record;
        if (at == 0 || at + sizeof record > catalog.size)
            return false;
        memcpy(&record, catalog.data + at, sizeof record);
        at += sizeof record;
        if (at + record.question_size + record.body_size > catalog.size || record.status > 0)
            return false;
        const char *found = catalog.data + at;
        if (record.question_size == question.size &&
            memcmp(found, question.data, question.size) == 0) {
            *answer = (struct answer){.status = record.status,
                                      .body = {found + question.size, record.body_size}};
            return true;
        }
    }
    return false;
}
