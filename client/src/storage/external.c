/* Reads of external storage: raw bytes in other files, cut anywhere, even within an element. */
#include <stdlib.h>

#include "client/src/storage/fetch.h"

/* A cursor over the bytes of a stage's rows. */
struct fetching {
    const struct reading *reading;
    uint64_t *ends; /* where each stretch ends among the dataset's bytes */
    size_t stretch;

    const struct row *next_row, *end_row;
    uint64_t next_element;
    uint64_t offset, size; /* what is left of the current range */
    char *to;
};

static bool has_range(struct fetching *fetching)
{
    const struct row *row = fetching->next_row;
    if (fetching->size > 0 || row == fetching->end_row)
        return fetching->size > 0;
    size_t size = fetching->reading->layout->stored_size;
    uint64_t count = row->from_step == 1 ? row->count : 1;
    fetching->offset = (row->from + fetching->next_element * row->from_step) * size;
    fetching->size = count * size;
    fetching->next_element += count;
    if (fetching->next_element == row->count) {
        fetching->next_element = 0;
        fetching->next_row++;
    }
    return true;
}

/* Fetches ranges for as long as they lie in the current stretch. */
static int fetch_from(struct source *source, void *context)
{
    struct fetching *fetching = context;
    size_t index = fetching->stretch;
    uint64_t first = index ? fetching->ends[index - 1] : 0, end = fetching->ends[index];
    uint64_t file_size = source->file->stamp.size;
    struct converter bytes = converter_copying(1);
    struct gather gather = {.source = source};
    int rc =
        source->multi_file ? FAIL(H5C_ERR_NO_FILE, "no such file") : source_need_descriptor(source);
    if (rc == H5C_OK)
        source_inspect_raw(source);
    while (rc == H5C_OK && has_range(fetching) && fetching->offset >= first &&
           fetching->offset < end) {
        uint64_t size = MIN(fetching->size, end - fetching->offset);
        uint64_t at =
            fetching->reading->layout->stretches[index].offset + (fetching->offset - first);
        /* The file ends at the last byte written, and libhdf5 reads zeros beyond it. */
        uint64_t present = at < file_size ? MIN(size, file_size - at) : 0;
        memset(fetching->to + present, 0, size - present);
        if (present > 0)
            rc = gather_add(&gather, (struct piece){at, 1, fetching->to, 1, present, &bytes});
        fetching->to += size;
        fetching->offset += size;
        fetching->size -= size;
    }
    return gather_finish(&gather, rc);
}

static int fetch_stretch(struct fetching *fetching)
{
    const struct reading *reading = fetching->reading;
    size_t low = 0, high = reading->layout->n_stretches;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (fetching->ends[middle] <= fetching->offset)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == reading->layout->n_stretches)
        return FAIL(H5C_ERR_CORRUPT, "its external storage is smaller than its shape needs");
    fetching->stretch = low;
    if (source_is_held(reading->source))
        return FAIL_IN_DOUBT("it opens external storage unlike other files");
    char *path = external_storage_path(reading->source, reading->layout->stretches[low].file);
    if (!path)
        return FAIL_NO_MEMORY();
    int rc = with_dependency(reading->source, path, fetch_from, fetching);
    if (rc < 0)
        set_cause("its external storage in %s: %s", path, thread_cause()->text);
    free(path);
    return rc;
}

static int fetch_rows(const struct row *rows, size_t n_rows, char *packed, void *context)
{
    struct fetching *fetching = context;
    fetching->next_row = rows;
    fetching->end_row = rows + n_rows;
    fetching->to = packed;
    int rc = H5C_OK;
    while (rc == H5C_OK && has_range(fetching))
        rc = fetch_stretch(fetching);
    return rc;
}

int read_external(const struct reading *reading)
{
    const struct layout *layout = reading->layout;
    struct fetching fetching = {.reading = reading,
                                .ends = calloc(layout->n_stretches + 1, sizeof(uint64_t))};
    if (!fetching.ends)
        return FAIL_NO_MEMORY();
    uint64_t end = 0;
    for (size_t i = 0; i < layout->n_stretches; i++)
        fetching.ends[i] = end += MIN(layout->stretches[i].size, UINT64_MAX - end);
    int rc = read_staged(reading, layout->stored_size, fetch_rows, &fetching);
    free(fetching.ends);
    return rc;
}
