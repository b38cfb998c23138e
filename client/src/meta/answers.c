#include "client/src/meta/answers.h"

#include "client/src/base/parallel.h"
#include "client/src/daemon/file_catalogs.h"
#include "client/src/daemon/shared_tables.h"
#include "client/src/meta/browsing.h"

/* With this many questions about one file, it pays to ask first for all that the daemon has. */
#define LEAST_FOR_WHOLE_CATALOG 128
#define LOOKUP_TIME MICROSECOND
#define LOOKUPS_PER_TASK 64
/* The status of a query that waits for an equal one. Any status but UNANSWERED would do. */
#define DUPLICATE STATUS_MARKED_OPEN

struct bytes query_key(const struct query *query, struct part_key *room)
{
    const struct question *question = &query->question;
    if (query->key.size > 0)
        return query->key;
    if (question->kind == QUESTION_DESCRIBE)
        return bytes_of_text(question->attribute ? question->attribute : question->name);
    *room = (struct part_key){question->kind == QUESTION_LIST ? PART_LISTING + question->order
                                                              : PART_CHUNK_PAGE,
                              question->page};
    return KEY_BYTES(*room);
}

static void destroy_answer(struct node *node)
{
    msgpack_zone_destroy(answer_zone(node));
    free(answer_zone(node));
}

void *answer_node_new(size_t size, size_t zone_bytes)
{
    msgpack_zone *zone = malloc(sizeof *zone + size);
    if (!zone || !msgpack_zone_init(zone, zone_bytes)) {
        free(zone);
        return NULL;
    }
    node_init((struct node *)(zone + 1), sizeof *zone + size, destroy_answer);
    return zone + 1;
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
        query->answer = query->parent ? cache_find(query->parent, query_key(query, &room)) : NULL;
        query->status = query->answer ? H5C_OK : UNANSWERED;
        query->cause = NULL;
        n_left += !query->answer;
    }
    return n_left;
}

static int compare_questions(const void *left, const void *right)
{
    const struct query *a = *(struct query *const *)left, *b = *(struct query *const *)right;
    if (a->parent != b->parent)
        return a->parent < b->parent ? -1 : 1;
    struct part_key rooms[2];
    struct bytes x = query_key(a, &rooms[0]), y = query_key(b, &rooms[1]);
    return x.size != y.size ? (x.size < y.size ? -1 : 1) : memcmp(x.data, y.data, x.size);
}

/* Sorts the unanswered queries, and marks each repeat DUPLICATE. NULL if memory ran out. */
static struct query **mark_duplicates(struct query *queries, size_t n_queries, size_t n_unanswered)
{
    struct query **sorted = calloc(n_unanswered + 1, sizeof(struct query *));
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

static void answer_duplicates(struct query **sorted)
{
    for (size_t i = 1; sorted && sorted[0] && sorted[i]; i++) {
        const struct query *equal = sorted[i - 1];
        if (sorted[i]->status != DUPLICATE || compare_questions(&equal, &sorted[i]) != 0)
            continue;
        sorted[i]->status = equal->status;
        sorted[i]->cause = equal->cause ? strdup(equal->cause) : NULL;
        if ((sorted[i]->answer = equal->answer))
            node_ref(equal->answer);
    }
    free(sorted);
}

/* A search of one file's catalogs, or else of the record tables. */
struct catalog_search {
    const struct catalog_set *catalogs;
    const struct table_set *tables;
    struct query *queries;
};

static bool is_unanswered(const struct query *query)
{
    return query->status == UNANSWERED && query->parent;
}

static bool find_answer(const struct catalog_search *search, const struct source *source,
                        struct bytes question, struct buffer *copy, struct answer *answer)
{
    return question.size > 0 &&
           (search->tables ? table_set_find(search->tables, source, question, copy, answer)
                           : catalog_set_find(search->catalogs, source, question, copy, answer));
}

static int search_catalog(struct tasks *tasks, void *context)
{
    const struct catalog_search *search = context;
    struct buffer question = {0}, copy = {0};
    for (size_t i, end; tasks_take(tasks, LOOKUPS_PER_TASK, &i, &end);) {
        for (struct query *query = search->queries + i; query < search->queries + end; query++) {
            if (!is_unanswered(query))
                continue;
            struct answer answer;
            buffer_reset(&question);
            query_encode(&question, query);
            struct bytes encoded = buffer_bytes(&question),
                         alternative = question_alternative(encoded);
            if (!question.failed &&
                (find_answer(search, query->source, encoded, &copy, &answer) ||
                 find_answer(search, query->source, alternative, &copy, &answer)))
                query_answer(query, &answer);
        }
    }
    buffer_deinit(&question);
    buffer_deinit(&copy);
    return H5C_OK;
}

static size_t count_unanswered(const struct query *queries, size_t n_queries)
{
    size_t n_unanswered = 0;
    for (size_t i = 0; i < n_queries; i++)
        n_unanswered += is_unanswered(&queries[i]);
    return n_unanswered;
}

/* How many queries at the start have the same source. */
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

/* Returns how many queries remain unanswered that newer tables might answer. */
static size_t search_tables(const struct table_set *tables, struct query *queries, size_t n_queries)
{
    size_t n_missed = 0;
    for (size_t n; n_queries > 0; queries += n, n_queries -= n) {
        n = count_neighbours(queries, n_queries);
        size_t n_wanted = count_unanswered(queries, n);
        if (n_wanted == 0 || !table_set_may_cover(queries->source))
            continue;
        if (tables->count > 0)
            run_search((struct catalog_search){.tables = tables, .queries = queries}, n, n_wanted);
        size_t n_unanswered = count_unanswered(queries, n);
        if (n_unanswered < n_wanted)
            source_note_reply(queries->source, 0); /* only a settled version has records */
        n_missed += n_unanswered;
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

/* All the queries have the same source. Returns how many remain unanswered. */
static size_t search_catalogs(struct query *queries, size_t n_queries)
{
    size_t n_wanted = count_unanswered(queries, n_queries);
    if (n_wanted == 0)
        return 0;
    struct catalog_set set;
    catalog_set_get(queries->source, &set);
    if (set.count == 0)
        return n_wanted;
    run_search((struct catalog_search){.catalogs = &set, .queries = queries}, n_queries, n_wanted);
    catalog_set_release(&set);
    return count_unanswered(queries, n_queries);
}

static size_t take_from_catalogs(struct query *queries, size_t n_queries)
{
    size_t n_unanswered = 0;
    for (size_t n; n_queries > 0; queries += n, n_queries -= n)
        n_unanswered += search_catalogs(queries, n = count_neighbours(queries, n_queries));
    return n_unanswered;
}

/* Asks a file's first question alone, if its reply may bring a catalog that answers the rest. */
static void ask_ahead(struct query *queries, size_t n_queries)
{
    struct query *first = queries;
    while (first < queries + n_queries && !is_unanswered(first))
        first++;
    if (first == queries + n_queries)
        return;
    struct query pair[2];
    bool walks = first->mode == ASK_WAIT && browsing_note_miss(first, &pair[1]);
    if (!walks &&
        (n_queries < LEAST_FOR_WHOLE_CATALOG || first->source->file->state > FILE_SETTLED ||
         count_unanswered(queries, n_queries) < LEAST_FOR_WHOLE_CATALOG))
        return;
    pair[0] = *first;
    pair[0].mode = walks ? ASK_WAIT : ASK_CACHED_ONLY;
    pair[0].wants_whole_catalog = true;
    exchange_queries(first->source->client, pair, 1 + walks);
    if (walks)
        free(pair[1].cause);
    if (walks || pair[0].status == H5C_OK) {
        first->status = pair[0].status;
        first->cause = pair[0].cause;
        first->answer = pair[0].answer;
    } else {
        free(pair[0].cause);
    }
    search_catalogs(queries, n_queries);
}

static void ask_daemon(h5c_client *client, struct query *queries, size_t n_queries)
{
    for (size_t at = 0, n; at < n_queries; at += n)
        ask_ahead(queries + at, n = count_neighbours(queries + at, n_queries - at));
    for (size_t i = 1; i < n_queries; i++)
        if (queries[i].question.kind == QUESTION_WALK && queries[i - 1].parent &&
            queries[i - 1].status != UNANSWERED)
            queries[i].status = H5C_OK;
    exchange_queries(client, queries, n_queries);
}

int query_outcome(const struct query *query)
{
    return query->status ? fail_again(query->status, query->cause) : H5C_OK;
}

int answers_obtain(h5c_client *client, struct query *queries, size_t n_queries)
{
    size_t n_left = take_from_cache(queries, n_queries);
    if (n_left == 0)
        return H5C_OK;
    struct query **sorted = n_left > 1 ? mark_duplicates(queries, n_queries, n_left) : NULL;
    if (take_from_catalogs(queries, n_queries) > 0)
        take_from_tables(client, queries, n_queries);
    if (queries->mode != ASK_NOTHING)
        ask_daemon(client, queries, n_queries);
    for (size_t i = 0; queries->mode == ASK_NOTHING && i < n_queries; i++)
        queries[i].status = queries[i].status == UNANSWERED ? STATUS_UNKNOWN : queries[i].status;
    answer_duplicates(sorted);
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
