#include "server/cache/quarantine.h"

#include <string.h>

#include "proto/rpc/question.h"
#include "proto/util/table.h"

static bool has_lapsed(const struct quarantine_entry *entry)
{
    return entry->lapses_at && monotonic_ns() > entry->lapses_at &&
           stamp_apparent_age(&entry->stamp) >= STAMP_SETTLE_TIME;
}

struct quarantine_entry *quarantine_find(struct quarantine *quarantine, const struct stamp *stamp)
{
    for (size_t i = 0; i < MIN(quarantine->n_added, QUARANTINE_SIZE); i++) {
        struct quarantine_entry *entry = &quarantine->entries[i];
        if (stamp_equal(&entry->stamp, stamp) && !has_lapsed(entry))
            return entry;
    }
    return NULL;
}

struct quarantine_entry *quarantine_obtain(struct quarantine *quarantine, const struct stamp *stamp,
                                           bool was_live)
{
    struct quarantine_entry *entry = quarantine_find(quarantine, stamp);
    if (!entry) {
        entry = &quarantine->entries[quarantine->n_added++ % QUARANTINE_SIZE];
        if (quarantine->n_added > QUARANTINE_SIZE)
            known_files_remove(&quarantine->known, &entry->stamp);
        known_files_add(&quarantine->known, stamp);
        *entry = (struct quarantine_entry){.stamp = *stamp};
    }
    /* A live file's entry lasts just long enough to cover the retries of the failed read. */
    entry->lapses_at = was_live ? monotonic_ns() + STAMP_SETTLE_TIME : 0;
    return entry;
}

/* Hashes the object and attribute that a question is about. 0 if it cannot be parsed. */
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

void quarantine_blame(struct quarantine_entry *entry, const struct bytes *question)
{
    /* A walk covers many objects, and says nothing against those that readers ask about. */
    if (question && question_is(*question, QUESTION_WALK)) {
        entry->forbids_walks = true;
        return;
    }
    uint64_t culprit = question ? hash_subject(*question) : 0;
    /* The same culprit again proves nothing new: it may have been running on several workers. */
    if (!culprit || (entry->culprit && entry->culprit != culprit))
        entry->forbids_all = true;
    entry->culprit = culprit;
}

void quarantine_note_success(struct quarantine_entry *entry)
{
    entry->strikes = 0;
    entry->made_room_at = 0;
}

bool quarantine_forbids(const struct quarantine_entry *entry, struct bytes question)
{
    if (entry && question_is(question, QUESTION_WALK))
        return entry->forbids_walks || entry->culprit;
    return entry && entry->culprit && entry->culprit == hash_subject(question);
}
