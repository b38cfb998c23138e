#include "server/cache/quarantine.h"

#include <string.h>

#include "proto/rpc/question.h"
#include "proto/util/table.h"

static bool has_lapsed(const struct incident *incident)
{
    return incident->lapses_at && monotonic_ns() > incident->lapses_at &&
           stamp_apparent_age(&incident->stamp) >= STAMP_SETTLE_TIME;
}

struct incident *quarantine_find(struct quarantine *quarantine, const struct stamp *stamp)
{
    for (size_t i = 0; i < MIN(quarantine->n_added, QUARANTINE_SIZE); i++) {
        struct incident *incident = &quarantine->incidents[i];
        if (stamp_equal(&incident->stamp, stamp) && !has_lapsed(incident))
            return incident;
    }
    return NULL;
}

struct incident *quarantine_obtain(struct quarantine *quarantine, const struct stamp *stamp,
                                   bool was_live)
{
    struct incident *incident = quarantine_find(quarantine, stamp);
    if (!incident) {
        incident = &quarantine->incidents[quarantine->n_added++ % QUARANTINE_SIZE];
        *incident = (struct incident){.stamp = *stamp};
    }
    /* A live file's entry lasts just long enough to cover the retries of the failed read. */
    incident->lapses_at = was_live ? monotonic_ns() + STAMP_SETTLE_TIME : 0;
    return incident;
}

static uint64_t hash_text(const char *text)
{
    return text ? hash_bytes(text, strlen(text)) : 0;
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

void incident_blame(struct incident *incident, const struct bytes *question)
{
    /* A walk covers many objects, and says nothing against those that readers ask about. */
    if (question && question_walks(*question)) {
        incident->forbids_walks = true;
        return;
    }
    uint64_t culprit = question ? hash_subject(*question) : 0;
    /* The same culprit again proves nothing new: it may have been running on several workers. */
    if (!culprit || (incident->culprit && incident->culprit != culprit))
        incident->forbids_all = true;
    incident->culprit = culprit;
}

void incident_note_success(struct incident *incident)
{
    incident->strikes = 0;
    incident->made_room_at = 0;
}

bool incident_forbids(const struct incident *incident, struct bytes question)
{
    if (incident && question_walks(question))
        return incident->forbids_walks || incident->culprit;
    return incident && incident->culprit && incident->culprit == hash_subject(question);
}
