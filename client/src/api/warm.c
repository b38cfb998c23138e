/*
 * Has the daemon learn all of a file. One walk does that for a small file. For a large one, each
 * walk returns the steps that it had no room for, which are queued here and asked for in rounds.
 */
#include "client/src/file/transaction.h"
#include "client/src/meta/answers.h"
#include "client/src/meta/browsing.h"
#include "h5ctools.h"
#include "proto/model/walk_steps.h"
#include "proto/model/walk_summary.h"
#include "proto/util/number_set.h"

#define WALKS_PER_ROUND 1024
#define WARM_FLAGS                                                                                 \
    (WALK_LAYOUTS | WALK_CHUNKS | WALK_LISTINGS | WALK_ATTRIBUTES | WALK_HEADERS |                 \
     WALK_NATIVE_LISTINGS | WALK_SIZES)

struct warming {
    struct source *source;
    struct buffer later;      /* the steps for the next level of the file */
    struct number_set listed; /* the addresses of groups */
    uint64_t n_datasets, n_links;
    int status; /* of the first damaged object */
    char *name, *cause;
};

static void note_damage(struct warming *warming, int status, const char *name, const char *cause)
{
    if (warming->status)
        return;
    warming->status = status;
    warming->cause = cause ? strdup(cause) : NULL;
    if (asprintf(&warming->name, "/%s", name) < 0)
        warming->name = NULL;
}

static int take_summary(struct query *query, int status, struct bytes body)
{
    struct warming *warming = query->context;
    struct parser parser = {0};
    struct walk_summary summary;
    if (status)
        return status;
    int rc = walk_summary_parse(&parser, body, &summary);
    if (rc == H5C_OK && summary.status)
        note_damage(warming, summary.status, summary.name, summary.cause);
    parser_deinit(&parser);
    buffer_append(&warming->later, summary.rest.data, summary.rest.size);
    warming->n_datasets += summary.n_datasets;
    return PARSED(rc, "answer");
}

static int take_links(struct query *query, int status, struct bytes body)
{
    struct warming *warming = query->context;
    const struct question *question = &query->question;
    if (status)
        return status;
    struct parser parser = {0};
    struct listing page;
    msgpack_zone *zone = msgpack_zone_new(body.size + KIB);
    int rc = zone ? listing_parse(&parser, question->order, question->page, body, zone, &page)
                  : H5C_ERR_NO_MEMORY;
    warming->n_links = rc ? 0 : page.n_in_all;
    for (size_t i = 0; rc == H5C_OK && question->order == H5C_BY_NAME && i < page.n_entries; i++) {
        const h5c_entry *entry = &page.entries[i].basic;
        if (entry->link != H5C_USER_LINK)
            step_append(
                &warming->later, question->name,
                (struct pending_step){entry->link == H5C_HARD_LINK ? STEP_OBJECT : STEP_ALONE,
                                      .name = entry->name});
    }
    parser_deinit(&parser);
    msgpack_zone_free(zone);
    return PARSED(rc, "answer");
}

/* All pages are asked for in a row, while the worker still has the group's names sorted. */
static int list_links(struct warming *warming, const struct pending_step *group)
{
    int is_new = number_set_add(&warming->listed, group->number);
    if (is_new <= 0)
        return is_new ? FAIL_NO_MEMORY() : H5C_OK;
    struct query query = {.source = warming->source,
                          .question = {QUESTION_LIST, group->name, .order = H5C_BY_NAME},
                          .handler = take_links,
                          .context = warming,
                          .takes_no_catalog = true};
    int rc = H5C_OK;
    for (; rc == H5C_OK && query.question.order <= H5C_BY_CREATION; query.question.order++) {
        query.question.page = 0;
        while ((rc = answer_obtain(query, NULL)) == H5C_OK &&
               ++query.question.page * ENTRIES_PER_PAGE < warming->n_links)
            continue;
    }
    if (rc != H5C_ERR_CORRUPT)
        return rc;
    char *cause = cause_copy();
    note_damage(warming, rc, group->name, cause);
    free(cause);
    return H5C_OK;
}

/* An attribute that cannot be read will say so to the program that wants it. */
static int ignore_answer(struct query *query, int status, struct bytes body)
{
    (void)query, (void)status, (void)body;
    return H5C_OK;
}

static struct query query_for(struct warming *warming, const struct pending_step *step)
{
    unsigned flags =
        WARM_FLAGS | (step->kind == STEP_OBJECT ? WALK_BELOW : 0) | (*step->name ? 0 : WALK_ABOVE);
    struct query query =
        walk_query(warming->source, step->name,
                   (struct walk_scope){flags, .chunk_pages = WALK_MAX_CHUNK_PAGES});
    query.handler = take_summary;
    if (step->kind == STEP_ATTRIBUTE && step->number < strlen(step->name)) {
        char *name = (char *)step->name; /* in our own buffer, where it is now cut in two */
        if (step->number > 0)
            name[step->number] = '\0';
        query.question = (struct question){QUESTION_DESCRIBE, step->number ? name : "",
                                           .attribute = name + step->number + (step->number > 0)};
        query.handler = ignore_answer;
    }
    query.context = warming;
    query.takes_no_catalog = true;
    return query;
}

static int take_steps(struct warming *warming, struct bytes steps)
{
    query_vector walks = {0};
    int rc = H5C_OK;
    struct pending_step step;
    for (size_t at = 0; rc == H5C_OK && step_take(steps, &at, &step);) {
        if (strlen(step.name) > NAME_MAX_BYTES)
            note_damage(warming, H5C_ERR_LIMIT, "", "a name can have at most 65535 bytes");
        else if (step.kind == STEP_LINKS)
            rc = list_links(warming, &step);
        else
            vector_push(&walks, query_for(warming, &step));
        if (rc || (walks.count < WALKS_PER_ROUND && at < steps.size))
            continue;
        rc = walks.failed ? FAIL_NO_MEMORY()
                          : answers_obtain(warming->source->client, walks.items, walks.count);
        answers_release(walks.items, walks.count);
        walks.count = 0;
    }
    vector_deinit(&walks);
    return rc;
}

static int warm_source(struct source *source, void *context)
{
    struct warming *warming = context;
    free(warming->name); /* of an attempt on an earlier version */
    free(warming->cause);
    *warming = (struct warming){.source = source};
    int rc = H5C_OK;
    step_append(&warming->later, "", (struct pending_step){STEP_OBJECT, .name = ""});
    while (rc == H5C_OK && (warming->later.size > 0 || warming->later.failed)) {
        struct buffer steps = warming->later;
        warming->later = (struct buffer){0};
        rc = steps.failed ? FAIL_NO_MEMORY() : take_steps(warming, buffer_bytes(&steps));
        buffer_deinit(&steps);
        if (rc == H5C_OK && !file_is_settled(source->file))
            rc = FAIL(H5C_ERR_BUSY,
                      "the daemon keeps nothing of a file that is being written, of a family or "
                      "split file, or of one whose file system makes its timestamps up");
    }
    buffer_deinit(&warming->later);
    number_set_clear(&warming->listed);
    return rc;
}

int tools_warm(h5c_client *client, const char *file, uint64_t *n_datasets)
{
    PUBLIC_CALL;
    struct warming warming = {0};
    int rc = with_source(client, file, warm_source, &warming);
    *n_datasets = rc == H5C_ERR_BUSY ? 0 : warming.n_datasets;
    rc = rc || !warming.status
             ? call_result(rc, file, NULL)
             : call_result(fail_again(warming.status, warming.cause), file, warming.name);
    free(warming.name);
    free(warming.cause);
    return rc;
}
