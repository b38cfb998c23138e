#include "server/store/write_queue.h"

/* The question and the body follow. */
struct entry_start {
    struct record_key key;
    uint32_t question_size, body_size;
    int16_t status, lasts;
};

bool write_queue_append(struct buffer *queue, const struct expected_stamp *expected,
                        struct bytes question, const struct answer *answer, uint64_t most_bytes)
{
    size_t size = sizeof(struct entry_start) + question.size + answer->body.size;
    if (queue->size + size > most_bytes || !buffer_reserve(queue, size)) {
        queue->failed = false;
        return false;
    }
    struct entry_start start = {record_key_of(expected, question), (uint32_t)question.size,
                                (uint32_t)answer->body.size, (int16_t)answer->status,
                                record_keys_last(expected)};
    buffer_append(queue, &start, sizeof start);
    buffer_append(queue, question.data, question.size);
    buffer_append(queue, answer->body.data, answer->body.size);
    return true;
}

bool write_queue_take(struct bytes *queue, struct queued_record *entry)
{
    struct entry_start start;
    if (queue->size == 0)
        return false;
    memcpy(&start, queue->data, sizeof start);
    struct bytes question = {queue->data + sizeof start, start.question_size};
    struct bytes body = {question.data + question.size, start.body_size};
    *entry = (struct queued_record){
        {start.key, {.status = start.status, .body = body}}, question, start.lasts};
    *queue = (struct bytes){body.data + body.size,
                            queue->size - sizeof start - question.size - body.size};
    return true;
}
