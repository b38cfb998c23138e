#include <inttypes.h>
#include <stdio.h>

#include "tests/stress/churn.h"

/* What may remain above the baseline: a connection for each thread of a batch, the daemon's tables
 * of records, and loose pages. */
static const struct usage reader_slack = {.descriptors = 8, .bytes = 2 * MIB};
static const struct usage daemon_slack = {.descriptors = 16, .bytes = 16 * MIB};

static const char *const change_names[N_CHANGES] = {
    "renamed over", "recreated by libhdf5",        "updated by libhdf5",
    "copied over",  "truncated, then copied over", "deleted, then copied"};

#define SUM(array, field)                                                                          \
    __extension__({                                                                                \
        uint64_t sum = 0;                                                                          \
        for (size_t each = 0; each < LENGTH(array); each++)                                        \
            sum += (array)[each].field;                                                            \
        sum;                                                                                       \
    })

void report_count(uint64_t count, const char *what, const char *detail)
{
    printf("%10" PRIu64 " %s%s\n", count, what, detail);
}

static bool is_back(struct usage before, struct usage after, struct usage slack)
{
#ifdef H5C_SANITIZED /* its allocator holds on to what is freed, and finds leaks by itself */
    after.bytes = 0;
#endif
    return after.descriptors <= before.descriptors + slack.descriptors &&
           after.bytes <= before.bytes + slack.bytes;
}

static void print_usage(const char *whose, struct usage before, struct usage after)
{
    printf("%s: %" PRIu64 " descriptors and %.1f MiB before, %" PRIu64 " and %.1f MiB after\n",
           whose, before.descriptors, (double)before.bytes / MIB, after.descriptors,
           (double)after.bytes / MIB);
}

static void print_reads(const struct churn *churn)
{
    report_count(SUM(churn->readers, reads), "successful reads", "");
    report_count(SUM(churn->readers, batched), "  in batches", "");
    report_count(SUM(churn->readers, served), "  served", "");
    report_count(SUM(churn->readers, overlapped), "  overlapping a change of their file", "");
}

static void print_refusals(const struct churn *churn)
{
    for (int i = 0; i < N_STATUSES; i++) {
        uint64_t count = SUM(churn->readers, refusals[i]);
        if (count > 0)
            report_count(count, "refused: ", h5c_strerror(-i));
    }
}

bool report(const struct churn *churn, struct usage daemon_before, struct usage daemon_after)
{
    for (int i = 0; i < N_CHANGES; i++)
        report_count(SUM(churn->writers, changes[i]), "files ", change_names[i]);
    print_reads(churn);
    print_refusals(churn);
    uint64_t wrong = SUM(churn->readers, wrong), unexplained = SUM(churn->readers, unexplained);
    uint64_t n_grown = !is_back(daemon_before, daemon_after, daemon_slack);
    struct usage before = {0}, after = {0};
    for (const struct reader_state *reader = churn->readers;
         reader < churn->readers + churn->n_readers; reader++) {
        n_grown += !is_back(reader->before, reader->after, reader_slack) ||
                   reader->kept_after > churn->n_files;
        before.descriptors += reader->before.descriptors;
        before.bytes += reader->before.bytes;
        after.descriptors += reader->after.descriptors;
        after.bytes += reader->after.bytes;
    }
    report_count(unexplained, "refusals that no change or kill explains", "");
    report_count(wrong, "wrong results", "");
    report_count(n_grown, "readers or daemons above their baseline", "");
    print_usage("All readers", before, after);
    printf("Besides, data files that they kept until idle: %" PRIu64 " before, %" PRIu64 " after\n",
           SUM(churn->readers, kept_before), SUM(churn->readers, kept_after));
    print_usage("The daemon and its workers", daemon_before, daemon_after);
    return wrong + unexplained + n_grown == 0;
}
