#include "client/vol/answers/descent.h"

#include "proto/util/number_set.h"

#define MOST_STEPS 8192

struct descending {
    const struct cached_file *file;
    H5_index_t index;
    H5_iter_order_t direction;
    struct descent *descent;
    object_path path;
    size_t start_length;    /* of the starting path, with its slash */
    struct number_set seen; /* the addresses of objects */
};

static fallback hold_header(struct descending *descending, const struct details **header)
{
    if (!vector_reserve(&descending->descent->held, 1))
        return NATIVE_FOR_CALL;
    fallback why = details_at(descending->file, descending->path, ASPECT_HEADER, header);
    vector_push(&descending->descent->held, *header);
    return why;
}

static fallback enter(struct descending *descending, const struct details *header);

static fallback follow(struct descending *descending, const struct listed_entry *link)
{
    struct descent *descent = descending->descent;
    struct descent_step step = {descent->paths.size, link, NULL};
    const char *relative = descending->path + descending->start_length;
    buffer_append(&descent->paths, relative, strlen(relative) + 1);
    int is_first = link->basic.link == H5C_HARD_LINK
                       ? number_set_add(&descending->seen, link->details->size)
                       : 0;
    if (is_first < 0)
        return NATIVE_FOR_CALL;
    fallback why = is_first ? hold_header(descending, &step.header) : ANSWERED;
    vector_push(&descent->steps, step);
    return why || !is_first ? why : enter(descending, step.header);
}

static fallback enter(struct descending *descending, const struct details *header)
{
    const struct header_facts *facts = &header->header;
    struct descent *descent = descending->descent;
    if (facts->kind != H5C_GROUP)
        return ANSWERED;
    if (descent->steps.count + facts->group.n_links > MOST_STEPS ||
        !vector_reserve(&descent->held, 1))
        return NATIVE_FOR_CALL;
    const struct listing *links;
    struct entry_order order;
    bool is_tracked = facts->group.link_order & H5P_CRT_ORDER_TRACKED;
    fallback why = listing_at(descending->file, descending->path, NATIVE_LINKS, &links);
    vector_push(&descent->held, links);
    if (why || (why = entries_in_order(links, is_tracked ? descending->index : H5_INDEX_NAME,
                                       descending->direction, &order)))
        return why;
    char *path = descending->path, *end = path + strlen(path);
    const struct listed_entry *link;
    for (size_t i = 0; !why && (link = entry_at(&order, i)); i++) {
        if ((size_t)(end - path) + 1 + strlen(link->basic.name) >= sizeof(object_path) ||
            strchr(link->basic.name, '/') || strcmp(link->basic.name, ".") == 0)
            return NATIVE_FOR_OBJECT;
        stpcpy(stpcpy(end, end > path ? "/" : ""), link->basic.name);
        why = follow(descending, link);
    }
    *end = '\0';
    return why;
}

fallback descend(const struct cached_file *file, const char *start, H5_index_t index,
                 H5_iter_order_t direction, struct descent *descent)
{
    struct descending descending = {file, index, direction, descent,
                                    .start_length = strlen(start) + (*start != '\0')};
    stpcpy(descending.path, start);
    fallback why = hold_header(&descending, &descent->start);
    if (!why && number_set_add(&descending.seen, descent->start->header.address) < 0)
        why = NATIVE_FOR_CALL;
    if (!why)
        why = enter(&descending, descent->start);
    number_set_clear(&descending.seen);
    return !why && (descent->steps.failed || descent->paths.failed) ? NATIVE_FOR_CALL : why;
}

void descent_deinit(struct descent *descent)
{
    for (size_t i = 0; i < descent->held.count; i++)
        tools_drop(descent->held.items[i]);
    vector_deinit(&descent->held);
    vector_deinit(&descent->steps);
    buffer_deinit(&descent->paths);
}

/* Objects' paths by their addresses, in one allocation: the paths follow the entries. */
struct address_book {
    uint64_t root;
    size_t count;
    struct address_entry {
        uint64_t address;
        const char *path;
    } entries[];
};

static int compare_addresses(const void *left, const void *right)
{
    const struct address_entry *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static struct address_book *write_book(const struct descent *descent)
{
    size_t n = descent->steps.count;
    struct address_book *book =
        malloc(sizeof *book + n * sizeof *book->entries + descent->paths.size);
    if (!book)
        return NULL;
    *book = (struct address_book){.root = descent->start->header.address};
    char *paths = (char *)&book->entries[n];
    if (n > 0)
        memcpy(paths, descent->paths.data, descent->paths.size);
    for (const struct descent_step *step = descent->steps.items; n-- > 0; step++)
        if (step->header)
            book->entries[book->count++] =
                (struct address_entry){step->header->header.address, paths + step->path_at};
    qsort(book->entries, book->count, sizeof *book->entries, compare_addresses);
    return book;
}

fallback path_of_token(struct cached_file *file, const H5O_token_t *token, object_path path)
{
    if (!file->addresses) {
        struct descent descent = {0};
        fallback why = descend(file, "", H5_INDEX_NAME, H5_ITER_NATIVE, &descent);
        file->addresses = why ? NULL : write_book(&descent);
        descent_deinit(&descent);
        if (!file->addresses)
            return why ? why : NATIVE_FOR_CALL;
    }
    const struct address_book *book = file->addresses;
    struct address_entry wanted = {address_of(token), ""};
    const struct address_entry *found =
        wanted.address == book->root
            ? &wanted
            : bsearch(&wanted, book->entries, book->count, sizeof wanted, compare_addresses);
    if (found)
        stpcpy(path, found->path);
    return found ? ANSWERED : NATIVE_FOR_OBJECT;
}
