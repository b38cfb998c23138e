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

struct bytes batch_to_catalog(struct bytes batch, struct catalog_builder *builder)
{
    for (struct record record; batch_take(&batch, &record);)
        catalog_append(builder, record_key_bytes(&record.key), &record.answer);
    return catalog_finish(builder);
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
    struct catalog_builder builder = {0};
    struct bytes catalog = batch_to_catalog(batch, &builder);
    struct record_table *table = catalog.size ? malloc(sizeof *table) : NULL;
    if (table)
        *table = (struct record_table){.fd = segment_revocable(catalog), .was_stored = was_stored};
    buffer_deinit(&builder.bytes);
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
