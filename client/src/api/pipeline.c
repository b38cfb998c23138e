#include "client/src/api/pipeline.h"

#include "client/src/daemon/shared_chunks.h"
#include "client/src/daemon/tracing.h"
#include "client/src/decode/filters.h"
#include "proto/model/pinned_name.h"

/* A file with at least this much work is heavy: it is read with all the threads. */
#define HEAVY_FILE_TIME (4 * MILLISECOND)
/* After this many attempts, a file that keeps changing has its requests read one by one. */
#define MOST_ATTEMPTS_TOGETHER 3

static bool needs_attempt(const struct window_file *file)
{
    return !file->is_finished && file->n_items > 0;
}

/* Questions to be asked together, each with its item as the context. */
struct questions {
    struct query *queries;
    size_t count, capacity;
};

static void take_objects(h5c_client *client, struct questions *questions)
{
    answers_obtain(client, questions->queries, questions->count);
    for (size_t i = 0; i < questions->count; i++) {
        struct item *item = questions->queries[i].context;
        struct object *owner = item->object;
        item_note(item, object_take(&questions->queries[i], &item->object));
        object_release(owner);
    }
    questions->count = 0;
}

/* Whether the item's data is in other files, which with_place must then find. */
static bool leads_elsewhere(const struct item *item)
{
    const struct layout *layout = &item->object->layout;
    if (layout->kind == KIND_ELSEWHERE || item->plan.request->attribute)
        return layout->kind == KIND_ELSEWHERE;
    return layout->kind == H5C_DATASET && layout->storage > H5C_CHUNKED;
}

/* Finds each item's object or, if `attributes`, its attribute. True if any names an attribute. */
static bool find_objects(struct window *window, struct questions *questions, bool attributes)
{
    bool wants_attributes = false;
    FOREACH_FILE (file, window) {
        struct source *source = &file->transaction.source;
        for (size_t i = 0; is_in_attempt(file) && i < file->n_items; i++) {
            struct item *item = file->items[i];
            const h5c_request *request = item->plan.request;
            wants_attributes |= request->attribute != NULL;
            if (attributes && (!request->attribute || item->status || leads_elsewhere(item)))
                continue;
            struct query *query = &questions->queries[questions->count++];
            *query = attributes ? attribute_query(source, item->object, request->attribute)
                                : object_query(source, request->dataset);
            query->context = item;
            if (questions->count == questions->capacity)
                take_objects(window->client, questions);
        }
    }
    take_objects(window->client, questions);
    return wants_attributes;
}

static void open_file(h5c_client *client, struct window_file *file)
{
    file->status = transaction_begin(&file->transaction, client, file->path);
    if (file->status == H5C_ERR_PERMISSION)
        shared_chunks_check_rights(client);
    /* Open the descriptor now, because several threads may share it. */
    if (file->status == H5C_OK && file->n_items > 1 &&
        source_need_descriptor(&file->transaction.source)) {
        file_forget(file->transaction.source.file);
        transaction_end(&file->transaction);
        file->status = H5C_ERR_CHANGED;
    }
    for (size_t i = 0; i < file->n_items; i++)
        item_note(file->items[i], file->status);
}

/* Opens the files, and finds what each request names. */
static void resolve(struct window *window)
{
    size_t n_items = 0;
    FOREACH_FILE (file, window) {
        if (needs_attempt(file))
            open_file(window->client, file);
        n_items += is_in_attempt(file) ? file->n_items : 0;
    }
    struct query only;
    size_t capacity = MIN(n_items, QUERIES_PER_ROUND);
    struct query *many = capacity > 1 ? malloc(capacity * sizeof *many) : NULL;
    struct questions questions = {many ? many : &only, 0, many ? capacity : 1};
    if (find_objects(window, &questions, false))
        find_objects(window, &questions, true);
    free(many);
}

static void plan_item(struct item *item, struct source *source)
{
    struct object *object = item->object;
    if (item->status)
        return;
    if (leads_elsewhere(item) || item->plan.request->flags & H5C_RAW_CHUNK) {
        item->mode = INDIRECT;
        item->work = item->plan.request->flags & H5C_RAW_CHUNK ? 0 : HEAVY_FILE_TIME;
    } else if (item_note(item, plan_fit(&item->plan,
                                        &(struct place){source, object, &object->layout, NULL}))) {
        item->mode = item->plan.selection.n_elements > 0 ? WITH_OTHERS : NOTHING_TO_FETCH;
        item->work = COPY_TIME(item->plan.request->size);
        if (object->layout.n_filters > 0)
            item->work = filters_time(&object->layout, item->plan.request->size);
    }
}

static void end_attempt(struct window_file *file)
{
    for (size_t i = 0; i < file->n_items; i++) {
        struct item *item = file->items[i];
        object_release(item->object);
        free(item->cause);
        item->object = NULL;
        item->cause = NULL;
        item->status = H5C_OK;
        item->mode = NOTHING_TO_FETCH;
    }
    if (is_in_attempt(file))
        transaction_end(&file->transaction);
}

static void give_back(struct window_file *file)
{
    end_attempt(file);
    for (size_t i = 0; i < file->n_items; i++)
        plan_abandon(&file->items[i]->plan);
    file->n_items = 0;
}

/* Fits each request to its object, gives it a buffer, and sorts the items. */
static void plan(struct window *window)
{
    FOREACH_FILE (file, window) {
        uint64_t work = 0;
        for (size_t i = 0; is_in_attempt(file) && i < file->n_items; i++) {
            plan_item(file->items[i], &file->transaction.source);
            work += file->items[i]->work;
        }
        if (window->leaves_heavy && work >= HEAVY_FILE_TIME)
            give_back(file);
    }
    if (window->n_files > 1 || window->files->n_items > 1)
        schedule_order(window);
}

/* The status that all of a file's items share, else H5C_OK. `details` sums up the statuses. */
static int summarize(const struct window_file *file, uint64_t *details)
{
    int summary = file->items[0]->status;
    for (size_t i = 0; i < file->n_items; i++) {
        int status = file->items[i]->status;
        if (status == STATUS_MARKED_OPEN || status == H5C_ERR_CHANGED)
            return status;
        summary = status == summary ? summary : H5C_OK;
        *details += (uint64_t)(status * status);
    }
    return summary;
}

static void trace_reads(h5c_client *client, const struct window_file *file, struct misses misses)
{
    int64_t duration = stopwatch_traced_time();
    for (size_t i = 0; i < file->n_items; i++) {
        const struct item *item = file->items[i];
        const h5c_request *request = item->plan.request;
        if (item->status && request->flags & TOOLS_AS_IN_LIBHDF5)
            continue; /* libhdf5 will retry it */
        bool is_miss = !item->status && misses.count > 0;
        misses.count -= is_miss;
        trace_send(client,
                   (struct trace_event){.duration = duration,
                                        .file = path_as_named(request->file),
                                        .dataset = request->dataset +
                                                   (strncmp(request->dataset, "./", 2) ? 0 : 2),
                                        .missed_for = is_miss ? misses.reason : 0,
                                        .left_for = item->plan.served_for,
                                        .bytes = item->status ? 0 : request->size,
                                        .status = item->status});
    }
}

/* A non-zero `failure` fails every item of the file, with the thread's current cause. */
static void finish_file(h5c_client *client, struct window_file *file, int failure)
{
    struct usage usage = {0};
    for (size_t i = 0; i < file->n_items; i++) {
        struct item *item = file->items[i];
        if (failure) {
            free(item->cause);
            item->status = H5C_OK;
            item_note(item, failure);
        }
        plan_finish(&item->plan, item->status, &item->cause, &usage);
    }
    struct misses misses = usage_record(client, &file->transaction.source, &usage, file->n_opens);
    for (size_t i = 0; usage.n_served > 0 && i < file->n_items; i++) {
        const struct item *item = file->items[i];
        if (!item->status && item->plan.served_for)
            usage_count_reason(client, item->plan.served_for, 1, item->plan.request->file);
    }
    if (is_traced(client))
        trace_reads(client, file, misses);
    file->is_finished = true;
}

static void verify_file(h5c_client *client, struct window_file *file)
{
    int outcome = file->status, summary = outcome;
    if (is_in_attempt(file)) {
        uint64_t details = 0;
        summary = summarize(file, &details);
        outcome = transaction_verify(&file->transaction, summary, details);
    }
    if (outcome != H5C_ERR_CHANGED)
        finish_file(client, file, outcome == summary ? H5C_OK : outcome);
    else if (is_in_attempt(file))
        file->n_opens = MAX(file->n_opens, file->transaction.source.file->n_opens);
    end_attempt(file);
}

static void run_one_by_one(h5c_client *client, struct window_file *file)
{
    for (size_t i = 0; i < file->n_items; i++) {
        struct window_file single = {.path = file->path, .items = &file->items[i], .n_items = 1};
        pipeline_run(&(struct window){.client = client, .files = &single, .n_files = 1});
    }
    file->is_finished = true;
}

/* Finishes the files whose outcomes are proven current. False if some need another attempt. */
static bool verify(struct window *window, struct retry *retry)
{
    bool all_stand = true;
    FOREACH_FILE (file, window) {
        if (needs_attempt(file))
            verify_file(window->client, file);
        all_stand &= !needs_attempt(file);
    }
    if (all_stand)
        return true;
    int rc = retry_after_change(retry, window->client);
    all_stand = true;
    FOREACH_FILE (file, window) {
        if (needs_attempt(file) && rc)
            finish_file(window->client, file, rc);
        else if (needs_attempt(file) && file->n_items > 1 &&
                 retry->n_attempts >= MOST_ATTEMPTS_TOGETHER)
            run_one_by_one(window->client, file);
        all_stand &= !needs_attempt(file);
    }
    return all_stand;
}

void pipeline_run(struct window *window)
{
    struct retry retry = {0};
    do {
        resolve(window);
        plan(window);
        schedule_fetch(window);
    } while (!verify(window, &retry));
}
