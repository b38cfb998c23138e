#include "server/worker/running/looking_ahead.h"

#include <sys/resource.h>

#include "proto/util/threads.h"
#include "server/worker/answers/prefetching.h"
#include "server/worker/files/kept_files.h"
#include "server/worker/files/metadata_cache.h"
#include "server/worker/runtime/heartbeat.h"
#include "server/worker/runtime/journal.h"
#include "server/worker/runtime/memory_limit.h"

#define STEP_EFFORT 64 /* the most work in one job, in layouts and disk blocks */
/* The credit needed for a file that was asked about only once, and may never be again. */
#define NEW_FILE_CREDIT (FIRST_CREDIT - 256)
#define DISK_TIME (80 * MICROSECOND) /* a visit that is quicker has hardly waited for a disk */
#define JOURNAL_POLL_TIME (100 * MICROSECOND)

static struct catalog_builder catalog;

static bool can_afford(const struct hdf5_file *file)
{
    /* On a file server, look ahead in a new file only if earlier guesses have paid off. */
    int64_t for_new_file = filesystem_is_local(file->traits) ? NEW_FILE_CREDIT : FIRST_CREDIT;
    return heartbeat_page()->credit > (file->n_lone_asks > 1 ? 0 : for_new_file);
}

bool looking_ahead_is_due(struct hdf5_file *file, const struct ask *ask)
{
    bool prompts = ask->n_questions == 1 && prompts_guessing(ask->questions[0], &ask->catalog);
    file->n_lone_asks += prompts;
    return (prompts || file->waits_since) && !file->is_suspect &&
           !(ask->expected.traits & FS_CLOSE_FIRST) && walk_queue_has_steps(&file->likely.queue) &&
           can_afford(file);
}

/* How many blocks of 512 bytes the kernel has read from disks for this process. */
static uint64_t blocks_read(void)
{
    struct rusage usage;
    return getrusage(RUSAGE_THREAD, &usage) == 0 ? (uint64_t)usage.ru_inblock : 0;
}

struct look_ahead_cost {
    uint64_t effort, n_blocks;
};

/* Disk reads are costly, so a few of them end the step. */
static void visit_names(struct hdf5_file *file, bool (*is_work_waiting)(const struct stamp *),
                        struct look_ahead_cost *cost)
{
    bool is_likely = file->n_lone_asks > 1 || heartbeat_page()->credit >= FIRST_CREDIT;
    uint64_t blocks_before = blocks_read();
    while (walk_queue_has_steps(&file->likely.queue) &&
           cost->effort + cost->n_blocks < STEP_EFFORT &&
           catalog_size(&catalog) < OWN_ANSWER_BYTES &&
           !is_work_waiting(is_likely ? &file->stamp : NULL)) {
        heartbeat_turn_to(NO_QUESTION);
        int64_t start = monotonic_ns();
        cost->effort += prefetch_next(file, &catalog);
        if (monotonic_ns() - start > DISK_TIME)
            cost->n_blocks = blocks_read() - blocks_before;
    }
}

static void keep_guesses(struct hdf5_file *file, struct bytes answers)
{
    struct bytes question;
    struct answer answer;
    for (uint64_t at = 0; answers.size > 0 && catalog_size(&file->guesses) < OWN_ANSWER_BYTES &&
                          catalog_next(answers, &at, &question, &answer);)
        catalog_append(&file->guesses, question, &answer);
}

/* One own job. Returns whether there is more to do. */
static bool take_step(struct hdf5_file *file, bool (*is_work_waiting)(const struct stamp *),
                      bool keeps_guesses, uint64_t allowance)
{
    struct buffer *out = journal_begin();
    encode_uints(out, (uint64_t[]){JOB_LOOK_AHEAD, file->handle}, 2);
    journal_end();
    memory_allow(allowance);
    struct look_ahead_cost cost = {0};
    visit_names(file, is_work_waiting, &cost);
    bool is_valid = catalog.n_answers == 0 || hdf5_file_verify(file) == H5C_OK;
    bool has_more = is_valid && walk_queue_has_steps(&file->likely.queue);
    if (!has_more)
        walk_queue_deinit(&file->likely.queue);
    struct bytes answers = catalog_finish(&catalog);
    answers.size = is_valid ? answers.size : 0;
    struct report report = {0};
    metadata_cache_measure(file, &report.metadata);
    memory_end_allowance(&report, false);

    out = report_begin(journal_begin(), &report, H5C_OK, 4);
    encode_uint(out, cost.effort);
    encode_uint(out, cost.n_blocks);
    encode_bool(out, has_more);
    encode_bytes(out, answers.data, answers.size);
    journal_end();
    heartbeat_page()->credit -= (int64_t)(1 + cost.effort + BLOCK_CREDIT * cost.n_blocks);
    if (keeps_guesses)
        keep_guesses(file, answers);
    catalog_reset(&catalog);
    return has_more;
}

bool looking_ahead_step(bool (*is_work_waiting)(const struct stamp *), bool keeps_guesses)
{
    struct hdf5_file *file = kept_files_next_waiting();
    if (!file)
        return false;
    uint64_t allowance = journal_allowance();
    if (journal_is_full())
        sleep_ns(JOURNAL_POLL_TIME);
    else if (!allowance || !can_afford(file) ||
             !take_step(file, is_work_waiting, keeps_guesses, allowance))
        kept_file_end_job(file, false);
    return true;
}
