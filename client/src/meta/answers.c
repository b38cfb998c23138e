#include "client/src/meta/answers.h"

#include "client/src/base/parallel.h"
#include "client/src/daemon/extras.h"
#include "client/src/daemon/shared_tables.h"
#include "proto/rpc/catalog.h"
#include "proto/wire/segment.h"

/* Replies that the daemon gave from memory show that it knows more of the file than we do. */
#define LEAST_KNOWN_REPLIES 16
#define LEAST_WANTED 128
/* Its pages are shared. This stands for one of the process's limited number of mappings. */
#define CATALOG_CHARGE (64 * KIB)
#define MISSES_FOR_SMALL_BUNDLE 3
#define SMALL_BUNDLE_ANSWERS 256
#define MISSES_FOR_WHOLE_BUNDLE 24
#define LOOKUP_TIME MICROSECOND
#define LOOKUPS_PER_TASK 64
#define DUPLICATE STATUS_UNSETTLED /* while it waits for its twin; anything but UNANSWERED */

struct mapped_catalog {
    struct node node;
    struct bytes content;
    uint64_t n_answers;
};

struct kept_bundle {
    struct node node;
    size_t size;
    char catalog[];
};

static const struct part_key catalog_key = {PART_CATALOG, 0}, bundle_key = {PART_BUNDLE, 0};

struct part_key query_part_key(const struct query *query)
{
    const struct question *question = &query->question;
    if (question->kind == QUESTION_BUNDLE)
        return bundle_key;
    return (struct part_key){question->kind == QUESTION_LIST ? PART_LISTING + question->order
                                                             : PART_CHUNK_PAGE,
                             question->page};
}

static struct bytes key_of(const struct query *query, struct part_key *room)
{
    const struct question *question = &query->question;
    if (query->key.size > 0)
        return query->key;
    if (question->kind == QUESTION_DESCRIBE)
        return bytes_of_text(question->attribute ? question->attribute : question->name);
    *room = query_part_key(query);
    return KEY_BYTES(*room);
}

void query_keep(struct query *query, struct node *node, struct bytes key)
{
    query->answer = cache_add(&query->source->client->layouts, query->parent, node, key);
}

static size_t take_from_cache(struct query *queries, size_t n_queries)
{
    size_t n_left = 0;
    for (size_t i = 0; i < n_queries; i++) {
        struct query *query = &queries[i];
        struct part_key room;
        query->answer = query->parent ? cache_find(query->parent, key_of(query, &room)) : NULL;
        query->status = query->answer ? H5C_OK : UNANSWERED;
        query->cause = NULL;
        n_left += !query->answer;
    }
    return n_left;
}

static size_t take_from_extras(struct query *queries, size_t n_queries)
{
    size_t n_taken = 0;
    struct buffer question = {0};
    for (struct query *query = queries; query < queries + n_queries; query++) {
        if (query->status != UNANSWERED || !query->parent || !extras_exist(query->source))
            continue;
        buffer_reset(&question);
        query_encode(&question, query);
        struct answer answer = {0};
        struct node *extra = question.failed
                                 ? NULL
                                 : extra_take(query->source, buffer_bytes(&question), &answer.body);
        if (extra)
            query_answer(query, &answer);
        n_taken += extra != NULL;
        node_unref(extra);
    }
    buffer_deinit(&question);
    return n_taken;
}

static int compare_questions(const void *left, const void *right)
{
    const struct query *a = *(struct query *const *)left, *b = *(struct query *const *)right;
    if (a->parent != b->parent)
        return a->parent < b->parent ? -1 : 1;
    struct part_key rooms[2];
    struct bytes x = key_of(a, &rooms[0]), y = key_of(b, &rooms[1]);
    return x.size != y.size ? (x.size < y.size ? -1 : 1) : memcmp(x.data, y.data, x.size);
}

/* Lists the open queries so that each DUPLICATE follows its twin. NULL: all will be asked. */
static struct query **mark_duplicates(struct query *queries, size_t n_queries, size_t n_open)
{
    struct query **sorted = calloc(n_open + 1, sizeof(struct query *));
    size_t n = 0;
    for (struct query *query = queries; sorted && query < queries + n_queries; query++)
        if (query->status == UNANSWERED && query->parent)
            sorted[n++] = query;
    if (n > 1)
        qsort(sorted, n, sizeof(struct query *), compare_questions);
    for (size_t i = 1; i < n; i++)
        if (compare_questions(&sorted[i - 1], &sorted[i]) == 0)
            sorted[i]->status = DUPLICATE;
    return sorted;
}

static void settle_duplicates(struct query **sorted)
{
    for (size_t i = 1; sorted && sorted[0] && sorted[i]; i++) {
        const struct query *twin = sorted[i - 1];
        if (sorted[i]->status != DUPLICATE || compare_questions(&twin, &sorted[i]) != 0)
            continue;
        sorted[i]->status = twin->status;
        sorted[i]->cause = twin->cause ? strdup(twin->cause) : NULL;
        if ((sorted[i]->answer = twin->answer))
            node_ref(twin->answer);
    }
    free(sorted);
}

static void destroy_catalog(struct node *node)
{
    struct mapped_catalog *catalog = (struct mapped_catalog *)node;
    segment_unmap(&catalog->content);
    free(catalog);
}

/* The file's catalog, or NULL. It fetches a newer one if that seems better than asking. */
static struct mapped_catalog *catalog_for(struct source *source, size_t n_wanted)
{
    struct file *file = source->file;
    struct bytes key = KEY_BYTES(catalog_key);
    struct mapped_catalog *old = (struct mapped_catalog *)cache_find(&file->node, key);
    if (file->state > FILE_SETTLED || source->multi_file ||
        (n_wanted < LEAST_WANTED && file->n_known_replies < LEAST_KNOWN_REPLIES))
        return old;
    file->n_known_replies = 0;
    struct mapped_catalog *catalog = malloc(sizeof *catalog);
    if (catalog)
        catalog->n_answers = old ? old->n_answers : 0;
    if (!catalog || !exchange_catalog(source, &catalog->n_answers, &catalog->content)) {
        free(catalog);
        return old;
    }
    if (old) {
        cache_remove(&old->node);
        node_unref(&old->node);
    }
    source_note_reply(source, 0); /* only a settled version has one */
    node_init(&catalog->node, CATALOG_CHARGE, destroy_catalog);
    return (struct mapped_catalog *)cache_add(&source->client->layouts, &file->node, &catalog->node,
                                              key);
}

/* In one file's catalog, or else in the tables, which span files. */
struct catalog_search {
    struct bytes content;
    const struct table_set *tables;
    struct query *queries;
};

static bool is_open(const struct query *query)
{
    return query->status == UNANSWERED && query->parent;
}

static int search_catalog(struct tasks *tasks, void *context)
{
    const struct catalog_search *search = context;
    struct buffer question = {0};
    for (size_t i, end; tasks_take(tasks, LOOKUPS_PER_TASK, &i, &end);) {
        for (struct query *query = search->queries + i; query < search->queries + end; query++) {
            if (!is_open(query))
                continue;
            struct answer answer;
            buffer_reset(&question);
            query_encode(&question, query);
            struct bytes encoded = buffer_bytes(&question);
            if (!question.failed &&
                (search->tables
                     ? table_set_find(search->tables, query->source, encoded, &question, &answer)
                     : catalog_find(search->content, encoded, &answer)))
                query_answer(query, &answer);
        }
    }
    buffer_deinit(&question);
    return H5C_OK;
}

static size_t count_open(const struct query *queries, size_t n_queries)
{
    size_t n_open = 0;
    for (size_t i = 0; i < n_queries; i++)
        n_open += is_open(&queries[i]);
    return n_open;
}

/* How many at the start have the same source. */
static size_t count_neighbours(const struct query *queries, size_t n_queries)
{
    size_t n = 1;
    while (n < n_queries && queries[n].source == queries->source)
        n++;
    return n;
}

static void run_search(struct catalog_search search, size_t n_queries, size_t n_wanted)
{
    h5c_client *client = search.queries->source->client;
    parallel_run(client, parallel_width(client, n_wanted * LOOKUP_TIME), n_queries, search_catalog,
                 &search);
}

/* Returns how many are still open that newer tables might answer. */
static size_t search_tables(const struct table_set *tables, struct query *queries, size_t n_queries)
{
    size_t n_missed = 0;
    for (size_t n; n_queries > 0; queries += n, n_queries -= n) {
        n = count_neighbours(queries, n_queries);
        size_t n_wanted = count_open(queries, n);
        if (n_wanted == 0 || !table_set_may_cover(queries->source))
            continue;
        if (tables->count > 0)
            run_search((struct catalog_search){.tables = tables, .queries = queries}, n, n_wanted);
        size_t n_open = count_open(queries, n);
        if (n_open < n_wanted)
            source_note_reply(queries->source, 0); /* only a settled version has records */
        n_missed += n_open;
    }
    return n_missed;
}

static void take_from_tables(h5c_client *client, struct query *queries, size_t n_queries)
{
    struct table_set *tables = table_set_get(client);
    if (!tables)
        return;
    size_t n_missed = search_tables(tables, queries, n_queries);
    struct table_set *newer = n_missed > 0 ? table_set_renew(client, tables, n_missed) : NULL;
    node_unref(&tables->node);
    if (!newer)
        return;
    search_tables(newer, queries, n_queries);
    node_unref(&newer->node);
}

static void take_from_catalogs(struct query *queries, size_t n_queries)
{
    for (size_t n; n_queries > 0; queries += n, n_queries -= n) {
        n = count_neighbours(queries, n_queries);
        size_t n_wanted = count_open(queries, n);
        struct mapped_catalog *catalog = n_wanted ? catalog_for(queries->source, n_wanted) : NULL;
        if (!catalog)
            continue;
        run_search((struct catalog_search){.content = catalog->content, .queries = queries}, n,
                   n_wanted);
        node_unref(&catalog->node);
    }
}

/* Returns how many it has answered. */
static size_t take_from_bundles(struct query *queries, size_t n_queries)
{
    size_t n_taken = 0;
    for (size_t n; n_queries > 0; queries += n, n_queries -= n) {
        n = count_neighbours(queries, n_queries);
        size_t n_wanted = count_open(queries, n);
        struct node *node =
            n_wanted ? cache_find(&queries->source->file->node, KEY_BYTES(bundle_key)) : NULL;
        if (!node)
            continue;
        const struct kept_bundle *bundle = (struct kept_bundle *)node;
        struct bytes content = {bundle->catalog, bundle->size};
        run_search((struct catalog_search){.content = content, .queries = queries}, n, n_wanted);
        n_taken += n_wanted - count_open(queries, n);
        node_unref(node);
    }
    return n_taken;
}

static int bundle_from_answer(struct query *query, int status, struct bytes body)
{
    /* An earlier daemon, or one that is short of memory, can still answer one by one. */
    if (status == H5C_ERR_PROTOCOL || status == H5C_ERR_LIMIT || status == H5C_ERR_NO_MEMORY)
        return H5C_OK;
    if (status || body.size == 0)
        return status;
    struct kept_bundle *bundle = malloc(sizeof *bundle + body.size);
    if (!bundle)
        return FAIL_NO_MEMORY();
    node_init(&bundle->node, sizeof *bundle + body.size, node_free);
    bundle->size = body.size;
    memcpy(bundle->catalog, body.data, body.size);
    query_keep(query, &bundle->node, KEY_BYTES(bundle_key));
    return H5C_OK;
}

int answers_fetch_bundle(struct source *source, uint64_t most_answers)
{
    struct query query = {
        .source = source,
        .question = {.kind = QUESTION_BUNDLE, .name = "", .most_answers = most_answers},
        .handler = bundle_from_answer,
        .parent = &source->file->node,
        .appetite = APPETITE_NAMED};
    struct node *bundle;
    int rc = answer_obtain(query, &bundle);
    node_unref(bundle);
    return rc;
}

int query_outcome(const struct query *query)
{
    return query->status ? fail_again(query->status, query->cause) : H5C_OK;
}

/*
 * A program that holds a file open and browses it will mostly go on. A large bundle costs what a
 * thousand messages do, so a small one comes first.
 */
static void anticipate_browsing(struct query *query)
{
    struct source *source = query->source;
    bool is_browsing = query->question.kind == QUESTION_LIST || query->question.attribute;
    if (!source->pin || !is_browsing || !is_open(query) || !file_is_settled(source->file))
        return;
    unsigned n_misses = ++source->file->n_browsing_misses;
    if (n_misses != MISSES_FOR_SMALL_BUNDLE && n_misses != MISSES_FOR_WHOLE_BUNDLE)
        return;
    struct node *old = cache_find(&source->file->node, KEY_BYTES(bundle_key));
    if (old)
        cache_remove(old);
    node_unref(old);
    answers_fetch_bundle(source, n_misses == MISSES_FOR_SMALL_BUNDLE ? SMALL_BUNDLE_ANSWERS : 0);
    take_from_bundles(query, 1);
}

int answers_obtain(h5c_client *client, struct query *queries, size_t n_queries)
{
    size_t n_left = take_from_cache(queries, n_queries);
    if (n_left == 0)
        return H5C_OK;
    struct query **sorted = n_left > 1 ? mark_duplicates(queries, n_queries, n_left) : NULL;
    n_left -= take_from_bundles(queries, n_queries);
    if (take_from_extras(queries, n_queries) < n_left) {
        take_from_tables(client, queries, n_queries);
        take_from_catalogs(queries, n_queries);
    }
    anticipate_browsing(queries);
    for (size_t i = 0; queries->reach == REACH_AT_HAND && i < n_queries; i++)
        queries[i].status = queries[i].status == UNANSWERED ? STATUS_UNKNOWN : queries[i].status;
    exchange_queries(client, queries, n_queries);
    settle_duplicates(sorted);
    for (size_t i = 0; i < n_queries; i++)
        if (queries[i].status)
            return query_outcome(&queries[i]);
    return H5C_OK;
}

void answers_release(struct query *queries, size_t n_queries)
{
    for (size_t i = 0; i < n_queries; i++) {
        node_unref(queries[i].answer);
        free(queries[i].cause);
    }
}

int answer_obtain(struct query query, struct node **answer)
{
    int rc = answers_obtain(query.source->client, &query, 1);
    free(query.cause);
    if (answer)
        *answer = query.answer;
    return rc;
}
