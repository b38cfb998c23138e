#include "server/setup/options.h"

#include <argp.h>
#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "proto/util/threads.h"
#include "proto/wire/endpoint.h"
#include "server/os/log.h"
#include "server/quota/budget.h"
#include "server/setup/config_file.h"

#define UNSET UINT64_MAX
#define FIRST_WORKERS 4
#define MOST_WORKERS 256
#define WAITING_WORKERS 4 /* workers beyond the CPU count, for waits on a file server */
#define PRIVATE_IDLE_EXIT (600 * SECOND)
#define STORE_VARIABLE "H5C_STORE"
#define STORE_SIZE_VARIABLE "H5C_STORE_SIZE"
#define CHUNK_CACHE_VARIABLE "H5C_CHUNK_CACHE"
#define DEFAULT_STORE_BYTES (128 * MIB)
#define LEAST_STORE_BYTES (64 * KIB)
#define FIRST_KEY 0x100 /* past the characters, so that there are no short options */

/* A kind of option value. `store` parses the text into a field, or returns false. */
struct option_kind {
    const char *placeholder, *expected;
    bool (*store)(const char *text, void *field);
};

/* Reads a decimal number, and returns what follows it, or NULL. */
static const char *scan_number(const char *text, double *number)
{
    char *end;
    *number = strtod(text, &end);
    if (end == text || !(*number >= 0) || strpbrk(text, "xX"))
        return NULL;
    return end + strspn(end, " ");
}

static bool store_count(const char *text, void *field, uint64_t max)
{
    double number;
    const char *rest = scan_number(text, &number);
    if (!rest || *rest || number < 1 || number > (double)max || number != (double)(uint64_t)number)
        return false;
    *(uint64_t *)field = (uint64_t)number;
    return true;
}

static bool store_files(const char *text, void *field)
{
    return store_count(text, field, 1000000000);
}

static bool store_workers(const char *text, void *field)
{
    return store_count(text, field, 256);
}

static bool store_size(const char *text, void *field)
{
    static const char units[] = "KMGT";
    double number;
    const char *rest = scan_number(text, &number);
    if (!rest)
        return false;
    const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    if (unit) {
        number *= (double)(KIB << 10 * (unit - units));
        rest += tolower((unsigned char)rest[1]) == 'i' ? 2 : 1;
    }
    if ((*rest && strcasecmp(rest, "B") != 0) || number > 0x1p60)
        return false;
    *(uint64_t *)field = (uint64_t)number;
    return true;
}

static bool store_size_or_off(const char *text, void *field)
{
    return store_size(strcasecmp(text, "off") == 0 ? "0" : text, field);
}

static bool store_seconds(const char *text, void *field)
{
    double number;
    const char *rest = scan_number(text, &number);
    if (!rest || (*rest && strcmp(rest, "s") != 0) || number > 1e9)
        return false;
    *(uint64_t *)field = (uint64_t)(number * SECOND);
    return true;
}

static bool store_path(const char *text, void *field)
{
    *(const char **)field = text;
    return *text != '\0';
}

/* On the command line `text` is NULL. Only the config file gives a flag a value. */
static bool store_flag(const char *text, void *field)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    *(bool *)field = true;
    for (size_t i = 0; text && i < LENGTH(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *(bool *)field = i % 2;
            return true;
        }
    }
    return !text;
}

static const struct option_kind FILES = {"N", "a whole number from 1 to 1000000000", store_files};
static const struct option_kind WORKERS = {"N", "a whole number from 1 to 256", store_workers};
static const struct option_kind SIZE = {"SIZE", "a size such as 512M or 1.5G", store_size};
static const struct option_kind SIZE_OR_OFF = {"SIZE|off", "a size such as 512M or 1.5G, or off",
                                               store_size_or_off};
static const struct option_kind SECONDS = {"SECONDS", "seconds, from 0 to 1000000000",
                                           store_seconds};
static const struct option_kind PATH = {"PATH", "a path", store_path};
static const struct option_kind STORE = {"DIR|off", "a folder, or off", store_path};
static const struct option_kind FLAG = {NULL, "yes or no", store_flag};

#define FIELD(name) offsetof(struct options, name)

static const struct {
    const char *name;
    const struct option_kind *kind;
    size_t field;
    const char *help;
} rows[] = {
    {"socket", &PATH, FIELD(socket),
     "Listen here (default: $" SOCKET_VARIABLE
     ", else this user's private socket; with --shared, " SYSTEM_SOCKET ")"},
    {"shared", &FLAG, FIELD(is_shared), "Serve every user, each with confined workers of its own"},
    {"config", &PATH, FIELD(config),
     "Take options from this file too, in lines such as 'memory = 2G'"},
    {"max-files", &FILES, FIELD(max_files), "Keep at most this many files open (default: 4096)"},
    {"memory", &SIZE, FIELD(memory),
     "Memory for all of the daemon's processes and shared segments (default: 1G)"},
    {"chunk-cache", &SIZE_OR_OFF, FIELD(chunk_cache),
     "Keep this much of decoded chunks, on top of --memory (default: $" CHUNK_CACHE_VARIABLE
     ", else what files and layouts leave of three quarters of --memory)"},
    {"workers", &WORKERS, FIELD(workers),
     "Processes that run libhdf5, for each user (default: by load and CPUs)"},
    {"store", &STORE, FIELD(store),
     "Keep layouts in this folder for later daemons, and listings and attributes too (default: "
     "$" STORE_VARIABLE ", else only layouts, in h5cached under $XDG_CACHE_HOME or ~/.cache)"},
    {"store-size", &SIZE, FIELD(store_size),
     "The most that the store holds for each user (default: $" STORE_SIZE_VARIABLE ", else 128M)"},
    {"idle-close", &SECONDS, FIELD(idle_close),
     "Close a file that nobody has asked about for this long (default: 300; 0: never)"},
    {"job-timeout", &SECONDS, FIELD(job_timeout),
     "CPU time with no progress that counts as a hang of libhdf5 (default: 10; 0: never)"},
    {"idle-exit", &SECONDS, FIELD(idle_exit),
     "Exit after this long with no connection (default: 600 with --private, else 0: never)"},
    {"private", &FLAG, FIELD(is_private),
     "Go into the background once the socket listens, and log nothing from then on"},
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    if (key == ARGP_KEY_ARG) {
        log_line("unexpected argument '%s'; see --help", text);
        exit(EXIT_USAGE);
    }
    size_t row = (size_t)key - FIRST_KEY;
    if (row >= LENGTH(rows))
        return ARGP_ERR_UNKNOWN;
    if (!rows[row].kind->store(text, (char *)state->input + rows[row].field)) {
        log_line("--%s takes %s, not '%s'", rows[row].name, rows[row].kind->expected, text);
        exit(EXIT_USAGE);
    }
    return 0;
}

/* Ignores case and leading dashes, and accepts '_' for '-'. */
static bool is_same_name(const char *typed, const char *name)
{
    for (typed += strspn(typed, "-"); *typed && *name; typed++, name++)
        if ((*typed == '_' ? '-' : tolower((unsigned char)*typed)) != *name)
            return false;
    return *typed == *name;
}

static bool take_setting(void *context, const char *name, const char *value)
{
    struct options *options = context;
    for (size_t i = 0; i < LENGTH(rows); i++) {
        if (!is_same_name(name, rows[i].name) || rows[i].field == FIELD(config))
            continue;
        if (!value && rows[i].kind != &FLAG)
            value = "";
        if (rows[i].kind->store(value, (char *)options + rows[i].field))
            return true;
        log_line("%s: %s takes %s, not '%s'", options->config, rows[i].name, rows[i].kind->expected,
                 value);
        return false;
    }
    log_line("%s: there is no option '%s'; see --help", options->config, name);
    return false;
}

void options_parse(struct options *options, int argc, char **argv)
{
    *options = (struct options){.max_files = 4096,
                                .memory = GIB,
                                .chunk_cache = CHUNK_CACHE_BY_MEMORY,
                                .workers = UNSET,
                                .store_size = UNSET,
                                .idle_close = 300 * SECOND,
                                .job_timeout = 10 * SECOND,
                                .idle_exit = UNSET};
    struct argp_option described[LENGTH(rows) + 1] = {0};
    for (size_t i = 0; i < LENGTH(rows); i++)
        described[i] = (struct argp_option){.name = rows[i].name,
                                            .key = FIRST_KEY + (int)i,
                                            .arg = rows[i].kind->placeholder,
                                            .doc = rows[i].help};
    struct argp argp = {.options = described,
                        .parser = parse_option,
                        .doc = "Keep HDF5 files open, and tell readers where the bytes are."};
    argp_err_exit_status = EXIT_USAGE;
    argp_parse(&argp, argc, argv, 0, NULL, options);
    if (options->config) {
        if (!config_file_read(options->config, take_setting, options))
            exit(EXIT_USAGE);
        argp_parse(&argp, argc, argv, 0, NULL, options); /* the command line overrides the file */
    }
}

/* An empty variable counts as unset. */
static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static void take_variable(const char *name, const struct option_kind *kind, void *field)
{
    const char *text = variable(name);
    if (text && !kind->store(text, field)) {
        log_line("%s takes %s, not '%s'", name, kind->expected, text);
        exit(EXIT_USAGE);
    }
}

/* The store's path, made absolute because the daemon leaves its folder. NULL if there is none. */
static const char *locate_store(const char *named)
{
    static char path[PATH_MAX];
    char here[PATH_MAX];
    const char *cache = variable("XDG_CACHE_HOME"), *home = variable("HOME");
    int length = -1;
    if (named && *named == '/')
        length = snprintf(path, sizeof path, "%s", named);
    else if (named)
        length = getcwd(here, sizeof here) ? snprintf(path, sizeof path, "%s/%s", here, named) : -1;
    else if (cache && *cache == '/')
        length = snprintf(path, sizeof path, "%s/h5cached", cache);
    else if (home && *home == '/')
        length = snprintf(path, sizeof path, "%s/.cache/h5cached", home);
    if (length >= PATH_MAX || (named && length < 0))
        log_line("there is no store, as its path is too long or its place has gone");
    return length > 0 && length < PATH_MAX ? path : NULL;
}

static void settle_store(struct options *options)
{
    const char *named = options->store ? options->store : variable(STORE_VARIABLE);
    options->store = named && strcasecmp(named, "off") == 0 ? NULL : locate_store(named);
    options->store_is_named = named && options->store;

    if (options->store_size == UNSET)
        take_variable(STORE_SIZE_VARIABLE, &SIZE, &options->store_size);
    if (options->store_size == UNSET)
        options->store_size = DEFAULT_STORE_BYTES;
    if (options->store_size < LEAST_STORE_BYTES) {
        log_line("--store-size of %" PRIu64 " bytes is too small: it takes at least %" PRIu64
                 "K, or --store off",
                 options->store_size, LEAST_STORE_BYTES / KIB);
        exit(EXIT_USAGE);
    }
}

void options_settle(struct options *options)
{
#ifndef H5C_WITH_SECCOMP
    if (options->is_shared) {
        log_line("--shared needs confined workers, and this h5cached was built without libseccomp");
        exit(EXIT_FAILURE);
    }
#endif
    settle_store(options);
    if (options->chunk_cache == CHUNK_CACHE_BY_MEMORY)
        take_variable(CHUNK_CACHE_VARIABLE, &SIZE_OR_OFF, &options->chunk_cache);
    if (!options->socket)
        options->socket = variable(SOCKET_VARIABLE);
    if (!options->socket && options->is_shared)
        options->socket = SYSTEM_SOCKET;
    if (options->idle_exit == UNSET)
        options->idle_exit = options->is_private ? PRIVATE_IDLE_EXIT : 0;
    options->first_workers = options->local_workers = options->workers;
    if (options->workers == UNSET) {
        uint64_t affordable = MAX(options->memory / 4 / WORKER_BYTES, FIRST_WORKERS);
        uint64_t processors = usable_processors();
        options->workers = MIN(MIN(processors + WAITING_WORKERS, MOST_WORKERS), affordable);
        while (options->workers > 1 && options->memory < budget_minimum(options->workers))
            options->workers--;
        options->local_workers = MIN(options->workers, processors);
        options->first_workers = MIN(options->local_workers, FIRST_WORKERS);
    }
    uint64_t minimum = budget_minimum(options->workers);
    if (options->memory < minimum) {
        log_line("--memory of %" PRIu64 " bytes is too small: with --workers %" PRIu64
                 " it takes at least %" PRIu64 "M",
                 options->memory, options->workers, minimum / MIB);
        exit(EXIT_USAGE);
    }
}
