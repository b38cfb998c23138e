/* The few lines with which `h5cctl run` and `python -m h5cclient` end. */
#include <inttypes.h>

#include "client/src/daemon/tally.h"
#include "h5creport.h"
#include "proto/rpc/reasons.h"
#include "proto/util/text.h"

#define MOST_REASONS 4
/* With this much read for each open, faster decoding and reading outweigh the opens. */
#define LARGE_BYTES_PER_OPEN (4 * MIB)

#define RUN_AGAIN "Run it again: the daemon has learnt them meanwhile."
#define NO_SETTING "No setting changes that."
#define AWAIT_WRITER "Read them two seconds after their writer has closed them."

/* A reason with no advice is left out. */
static const char *const advice[N_READER_COUNTERS] = {
    [SERVED_FOR_REQUEST] = "Leave out the flag H5C_SERVED.",
    [SERVED_FOR_FILTER] = "Compress with gzip, Zstandard, LZ4, bitshuffle or Blosc.",
    [SERVED_FOR_POINTERS] = NO_SETTING,
    [SERVED_FOR_NUMBERS] = NO_SETTING,
    [SERVED_FOR_CONVERSION] = "Read the stored type.",
    [SERVED_FOR_WRITER] = AWAIT_WRITER,
    [SERVED_FOR_PARTS] = "Make each a single file with h5repack.",
    [SERVED_FOR_STORAGE] = NO_SETTING,
    [MISSED_FOR_FIRST_USE] = RUN_AGAIN,
    [MISSED_FOR_CLOSED_FILE] = "Run h5cctl warm on the files first.",
    [MISSED_FOR_WRITER] = AWAIT_WRITER,
    [MISSED_FOR_PARTS] = "Make each a single file with h5repack.",
    [MISSED_FOR_FILE_SYSTEM] = "Copy the files to a local disk.",
    [NATIVE_FOR_UNKNOWN] = "Run it again, or run h5cctl warm on the files first.",
    [NATIVE_FOR_WRITING] = "Open with mode \"r\" what is only read.",
    [NATIVE_FOR_WRITER] = AWAIT_WRITER,
    [NATIVE_FOR_ACCESS] = "Open finished files by their paths, with default options.",
    [NATIVE_FOR_SECOND_OPEN] = "Close a file before it is opened again.",
    [NATIVE_FOR_OBJECT] = NO_SETTING,
    [NATIVE_FOR_CALL] = NO_SETTING,
    [NATIVE_FOR_READ] = NO_SETTING,
    [NATIVE_FOR_SMALL_READS] = "libhdf5 is the faster for those.",
    [NATIVE_FOR_RELEASE] =
        "Link a shared libhdf5 1.14, 2.1 or 2.2; for h5py, use python -m h5cclient.",
    [NATIVE_FOR_NOT_KEPT] = "Set H5C_STORE to a folder, or give run no option but --vol.",
    [NATIVE_FOR_NO_DAEMON] = "Unset H5C_SOCKET, or start h5cached on that socket.",
    [NATIVE_FOR_ENGINE] = "Pass engine=\"h5cached\" to xarray.",
};

static void print_verdict(FILE *stream, const uint64_t *counts, const char *if_unused)
{
    uint64_t n_native = 0;
    for (unsigned reason = FIRST_NATIVE_REASON; reason <= LAST_NATIVE_REASON; reason++)
        n_native += reason == NATIVE_FOR_WRITING ? 0 : counts[reason];
    uint64_t n_opens = counts[COUNT_CONNECTOR_FILES], n_files = job_tally->n_files;
    n_opens = MAX(n_opens - MIN(n_opens, counts[NATIVE_FOR_WRITING]), n_files);
    uint64_t n_missed = counts[COUNT_COLD_READS];
    n_missed = n_native + n_missed - MIN(n_missed, counts[MISSED_FOR_NATIVE]);
    uint64_t n_spared = n_opens - MIN(n_opens, n_missed);
    uint64_t n_reads = counts[COUNT_DIRECT_READS] + counts[COUNT_SERVED_READS];
    uint64_t bytes = counts[COUNT_BYTES_READ], n_hits = counts[COUNT_CHUNK_HITS];
    uint64_t n_chunks = n_hits + counts[COUNT_CHUNK_MISSES];
    if (n_reads == 0 && n_spared == 0) {
        fprintf(stream, "h5cached did not help: nothing came through the cache.%s%s\n",
                n_native ? "" : " ", n_native ? "" : if_unused);
        return;
    }
    bool is_large =
        counts[COUNT_DIRECT_READS] > 0 && bytes / MAX(n_opens, 1) >= LARGE_BYTES_PER_OPEN;
    const char *verdict = 2 * n_spared >= n_opens || 2 * n_hits > n_chunks ? "helped"
                          : is_large ? "helped with large reads only"
                                     : "helped little or not at all";
    fprintf(stream, "h5cached %s: %" PRIu64 " of %" PRIu64 " open%s needed no libhdf5.\n", verdict,
            n_spared, n_opens, plural(n_opens));
    fprintf(stream, "  Through the cache: %" PRIu64 " read%s of %" PRIu64 " file%s, %.1f MiB.",
            n_reads, plural(n_reads), n_files, plural(n_files), (double)bytes / MIB);
    if (n_chunks > 0)
        fprintf(stream, " %" PRIu64 " of %" PRIu64 " chunks needed no decoding.", n_hits, n_chunks);
    fputc('\n', stream);
}

static void print_reason(FILE *stream, const struct reason *reason, uint64_t count)
{
    bool is_native = !strcmp(reason->what, "native");
    if (reason->counter == NATIVE_FOR_RELEASE)
        fprintf(stream, "  Left to libhdf5: %s", reason->phrase);
    else
        fprintf(stream, "  %s, %" PRIu64 " %s%s: %s",
                is_native                         ? "Left to libhdf5"
                : !strcmp(reason->what, "served") ? "Read by the daemon's libhdf5"
                                                  : "Opened by the daemon",
                count, is_native ? "open" : "read", plural(count), reason->phrase);
    struct bytes example = tally_example(reason->counter);
    fputs(example.size > 0 ? ", for example " : "", stream);
    text_print(stream, example, "");
    fprintf(stream, ".\n    %s\n", advice[reason->counter]);
}

void tools_print_summary(FILE *stream, const char *if_unused)
{
    tally_attach();
    if (!job_tally)
        return;
    uint64_t counts[N_READER_COUNTERS];
    for (size_t i = 0; i < LENGTH(counts); i++)
        counts[i] = job_tally->counts[i];
    print_verdict(stream, counts, if_unused);
    for (int line = 0; line < MOST_REASONS; line++) {
        const struct reason *most = NULL;
        for (const struct reason *each = reasons; each->what; each++)
            if (advice[each->counter] && counts[each->counter] > (most ? counts[most->counter] : 0))
                most = each;
        if (!most)
            break;
        print_reason(stream, most, counts[most->counter]);
        counts[most->counter] = 0;
    }
}
