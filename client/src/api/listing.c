#include "h5ctools.h"

#include "client/src/api/request.h"
#include "client/src/meta/listing_page.h"

/* Listing a group of this size takes about as long as asking for a few of its links. */
#define MOST_LINKS_TO_SEARCH 256

struct h5c_listing {
    h5c_client *client;
    char *file, *name;
    h5c_order order;
    uint64_t next;              /* the number of the next entry */
    struct listing_page *page;  /* the page of the previous entry; NULL for TOOLS_FIND_ONLY */
    struct listing_page *found; /* the page that the last h5c_list_find fetched */
    struct stamp version;       /* of the file, when the listing was started */
};

/* One attempt to get a page, or with `link` one link. */
struct page_fetch {
    const h5c_listing *listing;
    const char *link;
    struct listing_page *page;
    struct stamp version;
};

static void release_page(struct listing_page **page)
{
    node_unref(*page ? &(*page)->node : NULL);
    *page = NULL;
}

static int fetch_from(const struct place *place, void *context)
{
    struct page_fetch *fetch = context;
    const h5c_listing *listing = fetch->listing;
    release_page(&fetch->page);
    if (listing->order != H5C_ATTRIBUTES && place->layout->kind != H5C_GROUP)
        return FAIL(H5C_ERR_NO_DATASET, "it is not a group");
    const struct file *file = place->source->file;
    /* A SWMR writer moves the stamp, but may not add or remove names. */
    fetch->version = file->stamp;
    if (file->state == FILE_GROWING)
        fetch->version.size = fetch->version.mtime = fetch->version.ctime = 0;
    if (place->source->pin)
        fetch->version.ctime = 0; /* a pin stays valid through a rename or a chmod */
    fetch->version.mount &= file->stamp.mount & INVENTED_MOUNT ? 0 : UINT64_MAX;
    struct query query = listing_page_query(place->source, place->object, listing->order,
                                            fetch->link ? 0 : listing->next / ENTRIES_PER_PAGE);
    if (fetch->link && place->layout->n_links > MOST_LINKS_TO_SEARCH)
        query.mode = ASK_CACHED_ONLY;
    int rc = answer_obtain(query, (struct node **)&fetch->page);
    if (!fetch->link || (rc == H5C_OK && fetch->page->listing.n_in_all <= ENTRIES_PER_PAGE))
        return rc;
    release_page(&fetch->page);
    return answer_obtain(link_query(place->source, place->object, fetch->link),
                         (struct node **)&fetch->page);
}

/* Replaces `*page` with the next page, or with one that has `link` if the group does. */
static int fetch_page(h5c_listing *listing, const char *link, struct listing_page **page)
{
    struct page_fetch fetch = {.listing = listing, .link = link};
    struct lookup lookup = {.name = listing->name, .work = fetch_from, .context = &fetch};
    int rc = with_place_at(listing->client, listing->file, &lookup);
    if (rc == H5C_OK && listing->page &&
        (!stamp_equal(&listing->version, &fetch.version) ||
         (!link && (*page)->listing.n_in_all != fetch.page->listing.n_in_all)))
        rc = FAIL(H5C_ERR_CHANGED, "the file changed while it was being listed");
    release_page(rc ? &fetch.page : page);
    if (rc == H5C_OK) {
        *page = fetch.page;
        listing->version = fetch.version;
    }
    return rc;
}

static int start(h5c_client *client, const char *file, const char *name, h5c_order order,
                 h5c_listing **result)
{
    int rc = check_names(client, file, name, NULL);
    if (rc)
        return rc;
    if ((unsigned)order > H5C_ATTRIBUTES && order != TOOLS_FIND_ONLY)
        return FAIL(H5C_ERR_INVALID, "%d is not an h5c_order", (int)order);
    h5c_listing *listing = malloc(sizeof *listing);
    if (!listing)
        return FAIL_NO_MEMORY();
    *listing = (h5c_listing){.client = client,
                             .file = strdup(file),
                             .name = strdup(name),
                             .order = order == TOOLS_FIND_ONLY ? H5C_BY_NAME : order};
    if (!listing->file || !listing->name)
        rc = FAIL_NO_MEMORY();
    else if (order != TOOLS_FIND_ONLY)
        rc = fetch_page(listing, NULL, &listing->page);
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

int h5c_list_next(h5c_listing *listing, const h5c_entry **entry)
{
    PUBLIC_CALL;
    if (!listing || !entry || !listing->page)
        return call_result(FAIL(H5C_ERR_INVALID, "no listing or entry was given"), NULL, NULL);
    *entry = NULL;
    if (listing->next == listing->page->listing.n_in_all)
        return H5C_OK;
    bool is_on_page = listing->next / ENTRIES_PER_PAGE == listing->page->number;
    int rc = is_on_page ? H5C_OK : fetch_page(listing, NULL, &listing->page);
    if (rc == H5C_OK)
        *entry = &listing->page->listing.entries[listing->next++ % ENTRIES_PER_PAGE].basic;
    return call_result(rc, listing->file, listing->name);
}

static int compare_name(const void *name, const void *entry)
{
    return strcmp(name, ((const struct listed_entry *)entry)->basic.name);
}

int h5c_list_find(h5c_listing *listing, const char *name, const h5c_entry **entry)
{
    PUBLIC_CALL;
    if (!listing || !name || !entry || listing->order != H5C_BY_NAME)
        return call_result(FAIL(H5C_ERR_INVALID, "it takes a listing by name, a name and an entry"),
                           NULL, NULL);
    bool has_all = listing->page && listing->page->listing.n_in_all <= ENTRIES_PER_PAGE;
    *entry = NULL;
    if (strnlen(name, NAME_MAX_BYTES + 1) > NAME_MAX_BYTES)
        return H5C_OK;
    int rc = has_all ? H5C_OK : fetch_page(listing, name, &listing->found);
    if (rc)
        return call_result(rc, listing->file, listing->name);
    const struct listing *page = &(has_all ? listing->page : listing->found)->listing;
    *entry = bsearch(name, page->entries, page->n_entries, sizeof *page->entries, compare_name);
    return H5C_OK;
}

void h5c_listing_free(h5c_listing *listing)
{
    if (!listing)
        return;
    DEFER_CANCELLATION;
    release_page(&listing->page);
    release_page(&listing->found);
    free(listing->file);
    free(listing->name);
    free(listing);
}
