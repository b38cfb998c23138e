#include <stdlib.h>

#include "client/src/api/request.h"
#include "client/src/meta/listing_page.h"

struct h5c_listing {
    h5c_client *client;
    char *file, *name;
    h5c_order order;
    uint64_t next;             /* the number of the next entry */
    struct listing_page *page; /* the one that it is on, or the one before */
    struct stamp version;      /* of the file that gave the first page */

    struct listing_page *fetched;
    struct stamp fetched_version;
};

static void release_page(struct listing_page **page)
{
    node_unref(*page ? &(*page)->node : NULL);
    *page = NULL;
}

static int fetch_from(const struct place *place, void *context)
{
    h5c_listing *listing = context;
    release_page(&listing->fetched);
    if (listing->order != H5C_ATTRIBUTES && place->layout->kind != H5C_GROUP)
        return FAIL(H5C_ERR_NO_DATASET, "it is not a group");
    const struct file *file = place->source->file;
    /* A SWMR writer moves the stamp, but may not add or remove names. */
    listing->fetched_version = file->stamp;
    if (file->state == FILE_GROWING)
        listing->fetched_version.size = listing->fetched_version.mtime =
            listing->fetched_version.ctime = 0;
    if (place->source->pin)
        listing->fetched_version.ctime = 0; /* the pin has judged that */
    listing->fetched_version.mount &= file->stamp.mount & INVENTED_MOUNT ? 0 : UINT64_MAX;

    struct query query = listing_page_query(place->source, place->object, listing->order,
                                            listing->next / ENTRIES_PER_PAGE);
    struct node *page;
    int rc = answer_obtain(query, &page);
    listing->fetched = (struct listing_page *)page;
    return rc;
}

static int turn_page(h5c_listing *listing)
{
    struct lookup lookup = {.name = listing->name, .work = fetch_from, .context = listing};
    int rc = with_place_at(listing->client, listing->file, &lookup);
    if (rc == H5C_OK && listing->page &&
        (!stamp_equal(&listing->version, &listing->fetched_version) ||
         listing->page->n_in_all != listing->fetched->n_in_all))
        rc = FAIL(H5C_ERR_CHANGED, "the file changed while it was being listed");
    if (rc == H5C_OK) {
        release_page(&listing->page);
        listing->page = listing->fetched;
        listing->fetched = NULL;
        listing->version = listing->fetched_version;
    }
    return rc;
}

static int start(h5c_client *client, const char *file, const char *name, h5c_order order,
                 h5c_listing **result)
{
    int rc = check_names(client, file, name, NULL);
    if (rc)
        return rc;
    if ((unsigned)order > H5C_ATTRIBUTES)
        return FAIL(H5C_ERR_INVALID, "%d is not an h5c_order", (int)order);
    h5c_listing *listing = malloc(sizeof *listing);
    if (!listing)
        return FAIL_NO_MEMORY();
    *listing =
        (h5c_listing){.client = client, .file = strdup(file), .name = strdup(name), .order = order};
    rc = listing->file && listing->name ? turn_page(listing) : FAIL_NO_MEMORY();
    if (rc == H5C_OK)
        *result = listing;
    else
        h5c_listing_free(listing);
    return rc;
}

int h5c_list(h5c_client *client, const char *file, const char *name, h5c_order order,
             h5c_listing **listing)
{
    PUBLIC_CALL;
    if (!listing)
        return call_result(FAIL(H5C_ERR_INVALID, "there is nowhere to put the listing"), file,
                           name);
    *listing = NULL;
    return call_result(start(client, file, name, order, listing), file, name);
}

static int take_next(h5c_listing *listing, const h5c_entry **entry)
{
    bool is_on_page = listing->next / ENTRIES_PER_PAGE == listing->page->key.number;
    int rc = is_on_page ? H5C_OK : turn_page(listing);
    *entry = rc ? NULL : &listing->page->entries[listing->next++ % ENTRIES_PER_PAGE];
    return rc;
}

int h5c_list_next(h5c_listing *listing, const h5c_entry **entry)
{
    PUBLIC_CALL;
    if (!listing || !entry)
        return call_result(FAIL(H5C_ERR_INVALID, "no listing or entry was given"), NULL, NULL);
    *entry = NULL;
    if (listing->next == listing->page->n_in_all)
        return H5C_OK;
    return call_result(take_next(listing, entry), listing->file, listing->name);
}

int h5c_list_find(h5c_listing *listing, const char *name, const h5c_entry **entry)
{
    PUBLIC_CALL;
    if (!listing || !name || !entry || listing->order != H5C_BY_NAME)
        return call_result(FAIL(H5C_ERR_INVALID, "it takes a listing by name, a name and an entry"),
                           NULL, NULL);
    for (uint64_t low = 0, high = listing->page->n_in_all; low < high;) {
        uint64_t middle = listing->next = low + (high - low) / 2;
        int rc = take_next(listing, entry);
        int order = rc ? 0 : strcmp((*entry)->name, name);
        if (order == 0)
            return call_result(rc, listing->file, listing->name);
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *entry = NULL;
    return H5C_OK;
}

void h5c_listing_free(h5c_listing *listing)
{
    if (!listing)
        return;
    DEFER_CANCELLATION;
    release_page(&listing->page);
    release_page(&listing->fetched);
    free(listing->file);
    free(listing->name);
    free(listing);
}
