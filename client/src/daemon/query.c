#include "client/src/daemon/query.h"

#include "client/src/daemon/file_catalogs.h"
#include "proto/model/address_name.h"

/* libhdf5 ignores doubled and trailing slashes. Without them, all spellings share one answer. */
static void drop_spare_slashes(char *name)
{
    char *end = name;
    for (const char *next = name; *next; next++)
        if (*next != '/' || (next[1] && next[1] != '/'))
            *end++ = *next;
    *end = '\0';
}

void query_encode(struct buffer *out, const struct query *query)
{
    struct question question = query->question;
    const char *name = question.name += strspn(question.name, "/");
    struct address_name parsed;
    char *respelt = NULL;
    if (address_name_parse(name, &parsed)) {
        /* A pinned version keeps its addresses when a rename gives it a new stamp. */
        char start[ADDRESS_NAME_BYTES];
        address_name_format(start, address_version(&query->source->file->stamp), parsed.address);
        if (query->source->pin &&
            asprintf(&respelt, "%s%s%s", start, *parsed.below ? "/" : "", parsed.below) < 0) {
            out->failed = true;
            return;
        }
    } else if (*name && (strstr(name, "//") || name[strlen(name) - 1] == '/') &&
               (respelt = strdup(name))) {
        drop_spare_slashes(respelt);
    }
    question.name = respelt ? respelt : name;
    question_encode(out, &question);
    free(respelt);
}

void query_fail(struct query *query, int status)
{
    query->status = status;
    query->cause = cause_copy();
    if (status == H5C_ERR_TIMEOUT)
        query->source->has_timed_out = true;
}

void query_answer(struct query *query, const struct answer *answer)
{
    if (answer->status)
        set_cause("%.*s", (int)MIN(answer->body.size, INT_MAX), answer->body.data);
    source_note_bytes(query->source, answer->body.data, answer->body.size);
    query->cause = NULL;
    if ((query->status = query->handler(query, answer->status, answer->body)))
        query_fail(query, query->status);
}

int query_prepare_ask(const struct query *query, struct ask *ask)
{
    struct source *source = query->source;
    if (source->has_timed_out)
        return FAIL(H5C_ERR_TIMEOUT, "the daemon did not answer in time");
    int rc = source_need_descriptor_to_lend(source);
    if (rc)
        return rc;
    /* If the program has closed an old descriptor of ours, its number may now be another file's. */
    struct descriptor *descriptor = source_descriptor_to_lend(source);
    if (!descriptor->is_brief && !descriptor_is_intact(descriptor))
        return FAIL(H5C_ERR_CHANGED, "the program closed a descriptor of the library's");
    ask->multi_file = source->multi_file;
    ask->mode = query->mode;
    ask->expected = file_expected_stamp(source->file, descriptor->fd);
    if (source_is_held(source) && !source->pin->has_shared_lock)
        ask->expected.traits |= FS_IGNORES_LOCKS;
    if (descriptor->is_locked) {
        ask->expected.traits |= FS_CLOSE_FIRST;
        descriptor->n_lent++;
    }
    ask->catalog = file_catalogs_request(source, query->wants_whole_catalog ? CATALOG_WHOLE
                                                 : query->takes_no_catalog  ? CATALOG_NONE
                                                                            : CATALOG_LIKELY);
    return H5C_OK;
}

void query_note_closed(const struct query *query)
{
    struct descriptor *descriptor = source_descriptor_to_lend(query->source);
    if (descriptor->is_locked && descriptor->n_lent > 0)
        descriptor->n_lent--;
}
