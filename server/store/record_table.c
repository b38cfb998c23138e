#include "server/store/record_table.h"

#include "proto/wire/segment.h"

const struct record_table *table_stack_find(const struct table_stack *stack,
                                            const struct record_key *key, struct answer *answer)
{
    for (size_t i = 0; i < stack->count; i++)
        if (catalog_find(stack->tables[i]->content, record_key_bytes(key), answer))
            return stack->tables[i];
    return NULL;
}

struct bytes batch_to_catalog(struct bytes batch)
{
    uint64_t n_records = 0, content = 0;
    struct record record;
    for (struct bytes rest = batch; batch_take(&rest, &record); n_records++)
        content += sizeof record.key + record.answer.body.size;
    char *bytes = calloc(1, catalog_size(n_records, content));
    if (!bytes)
        return (struct bytes){0};
    struct catalog_writer writer = catalog_start(bytes, n_records);
    while (batch_take(&batch, &record))
        catalog_add(&writer, record_key_bytes(&record.key), &record.answer);
    return (struct bytes){bytes, writer.used};
}

void batch_append_catalog(struct buffer *batch, struct bytes catalog)
{
    struct record record;
    struct bytes key;
    for (uint64_t at = 0; catalog_next(catalog, &at, &key, &record.answer);) {
        memcpy(&record.key, key.data, sizeof record.key);
        batch_append(batch, &record);
    }
}

struct record_table *record_table_new(struct bytes batch, bool was_stored)
{
    struct bytes catalog = batch_to_catalog(batch);
    struct record_table *table = catalog.data ? malloc(sizeof *table) : NULL;
    if (table)
        *table = (struct record_table){.fd = segment_revocable(catalog), .was_stored = was_stored};
    free((char *)catalog.data);
    if (table &&
        (table->fd < 0 || segment_map_revocable(table->fd, catalog.size, &table->content))) {
        record_table_free(table);
        return NULL;
    }
    return table;
}

void record_table_free(struct record_table *table)
{
    segment_unmap(&table->content);
    segment_revoke(&table->fd);
    free(table);
}
