#include "server/quarantine.h"

#include <string.h>

#include "proto/rpc/question.h"
#include "proto/util/table.h"

static bool has_lapsed(const struct record *record)
{
    return record->lapses_at && monotonic_ns() > record->lapses_at &&
           stamp_apparent_age(&record->stamp) >= STAMP_SETTLE_TIME;
}

struct record *quarantine_find(struct quarantine *quarantine, const struct stamp *stamp)
{
    for (size_t i = 0; i < MIN(quarantine->n_added, QUARANTINE_SIZE); i++) {
        struct record *record = &quarantine->records[i];
        if (stamp_equal(&record->stamp, stamp) && !has_lapsed(record))
            return record;
    }
    return NULL;
}

struct record *quarantine_obtain(struct quarantine *quarantine, const struct stamp *stamp,
                                 bool was_live)
{
    struct record *record = quarantine_find(quarantine, stamp);
    if (!record) {
        record = &quarantine->records[quarantine->n_added++ % QUARANTINE_SIZE];
        *record = (struct record){.stamp = *stamp};
    }
    /* Long enough for the retries of the read that failed. */
    record->lapses_at = was_live ? monotonic_ns() + STAMP_SETTLE_TIME : 0;
    return record;
}

static uint64_t hash_text(const char *text)
{
    return text ? hash_bytes(text, strlen(text)) : 0;
}

/* 0 if it cannot be parsed. */
static uint64_t hash_subject(struct bytes encoded)
{
    struct parser parser = {0};
    struct question question;
    uint64_t hash = 0;
    if (question_parse(&parser, encoded, &question) == H5C_OK)
        hash = (hash_text(question.name) + 3 * hash_text(question.attribute)) | 1;
    parser_deinit(&parser);
    return hash;
}

void record_blame(struct record *record, const struct bytes *question)
{
    uint64_t culprit = question ? hash_subject(*question) : 0;
    /* Jobs about the same culprit may have been running on other workers. */
    if (!culprit || (record->culprit && record->culprit != culprit))
        record->guilty = true;
    record->culprit = culprit;
}

void record_note_success(struct record *record)
{
    record->mishaps = 0;
    record->made_room_at = 0;
}

bool record_forbids(const struct record *record, struct bytes question)
{
    return record && record->culprit && record->culprit == hash_subject(question);
}
