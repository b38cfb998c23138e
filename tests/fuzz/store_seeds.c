#include "proto/model/entry.h"
#include "proto/model/layout.h"
#include "server/store/store_format.h"
#include "tests/fuzz/fuzz.h"

void seeds_write(void)
{
    struct buffer group = {0}, attribute = {0}, details = {0}, batch = {0};
    layout_encode(&group, &(struct layout){.kind = H5C_GROUP, .address = 96, .n_links = 2});
    layout_encode(
        &attribute,
        &(struct layout){.kind = H5C_DATASET,
                         .storage = H5C_COMPACT,
                         .type = &(h5c_datatype){.type_class = H5C_CLASS_INTEGER, .size = 1},
                         .compact = {"7", 1}});
    listing_begin(&details, 2, 2);
    entry_encode(&details, &(struct listed_entry){
                               {"b", H5C_HARD_LINK, "", ""},
                               &(struct entry_details){.layout = buffer_bytes(&attribute)}});
    entry_encode(&details, &(struct listed_entry){{"a", H5C_HARD_LINK, "", ""},
                                                  &(struct entry_details){.order = 1}});
    const struct answer answers[] = {{.body = buffer_bytes(&group)},
                                     {.body = buffer_bytes(&details)},
                                     {.status = H5C_ERR_NO_DATASET, .body = {"missing", 7}},
                                     {.body = {"", 0}}};
    for (size_t i = 0; i < 2 * LENGTH(answers); i++) {
        batch_append(&batch, &(struct record){{{(char)(i % 4)}}, answers[i % LENGTH(answers)]});
        struct buffer seed = {0};
        CHECK(store_format_build(buffer_bytes(&batch), "0123456789abcdef", &seed));
        seed_save(&seed);
    }
    buffer_deinit(&group);
    buffer_deinit(&attribute);
    buffer_deinit(&details);
    buffer_deinit(&batch);
}
