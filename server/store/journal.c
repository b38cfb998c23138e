#include "server/store/journal.h"

/* The question and the body follow. */
struct entry_start {
    struct record_key key;
    uint32_t question_size, body_size;
    int16_t status, lasts;
};

bool journal_append(struct buffer *journal, const struct expected_stamp *expected,
                    struct bytes question, const struct answer *answer, uint64_t most_bytes)
{
    size_t size = sizeof(struct entry_start) + question.size + answer->body.size;
    if (journal->size + size > most_bytes || !buffer_reserve(journal, size)) {
        journal->failed = false;
        return false;
    }
    struct entry_start start = {record_key_of(expected, question), (uint32_t)question.size,
                                (uint32_t)answer->body.size, (int16_t)answer->status,
                                record_keys_last(expected)};
    buffer_append(journal, &start, sizeof start);
    buffer_append(journal, question.data, question.size);
    buffer_append(journal, answer->body.data, answer->body.size);
    return true;
}

bool journal_take(struct bytes *journal, struct journal_entry *entry)
{
    struct entry_start start;
    if (journal->size == 0)
        return false;
    memcpy(&start, journal->data, sizeof start);
    struct bytes question = {journal->data + sizeof start, start.question_size};
    struct bytes body = {question.data + question.size, start.body_size};
    *entry = (struct journal_entry){
        {start.key, {.status = start.status, .body = body}}, question, start.lasts};
    *journal = (struct bytes){body.data + body.size,
                              journal->size - sizeof start - question.size - body.size};
    return true;
}
