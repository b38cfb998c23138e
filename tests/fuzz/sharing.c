/*
 * The chunk table, as readers and the daemon's sweep use it together. The input is a list of moves.
 * At each system call, further moves may run, as if this process were stopped and others went on,
 * or the process may be killed. No read may then give a wrong byte, and no page may be lost.
 * One move scribbles on the index. From then on, only crashes and hangs count.
 */
#include <setjmp.h>
#include <sys/mman.h>

#include "proto/wire/segment.h"
#include "server/chunks/chunk_sweep.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/sharing.h"

#define MOST_CHUNK_BYTES (10 * CHUNK_PAGE_BYTES)
#define MOST_STOPPED 4 /* processes at once */
#define N_FILES 4

/* The linker sends the table's calls of these to the wrappers. */
#define WRAPPED(name) __typeof__(name) __wrap_##name, __real_##name
WRAPPED(fallocate);
WRAPPED(getrlimit);
WRAPPED(pread);
WRAPPED(pwrite);

static struct bytes moves;
static struct chunk_table table;
static struct chunk_sweep sweep;
static bool is_scribbled, is_sweeping;
static jmp_buf *deaths[MOST_STOPPED + 1]; /* of the running processes. NULL for the daemon */
static size_t n_running;

static void make_move(void);

static void be_interrupted(void)
{
    uint8_t choice = n_running > 0 ? take_byte(&moves) : 0;
    if (choice == INTERRUPT_BY_KILL && deaths[n_running - 1])
        longjmp(*deaths[n_running - 1], 1);
    for (size_t n = choice % 8; n > 0 && n_running <= MOST_STOPPED; n--)
        make_move();
}

int __wrap_fallocate(int fd, int mode, off_t offset, off_t size)
{
    be_interrupted();
    return __real_fallocate(fd, mode, offset, size);
}

int __wrap_getrlimit(__rlimit_resource_t resource, struct rlimit *limit)
{
    be_interrupted();
    return __real_getrlimit(resource, limit);
}

ssize_t __wrap_pread(int fd, void *to, size_t size, off_t offset)
{
    be_interrupted();
    return __real_pread(fd, to, size, offset);
}

ssize_t __wrap_pwrite(int fd, const void *from, size_t size, off_t offset)
{
    be_interrupted();
    ssize_t n = __real_pwrite(fd, from, size, offset);
    be_interrupted();
    return n;
}

static struct chunk_key key_of(uint8_t number)
{
    struct expected_stamp version = {.stamp = {.inode = number % N_FILES, .size = number / 128}};
    return (struct chunk_key){record_key_of(&version, (struct bytes){(char *)&number, 1}),
                              chunk_origin_of(&version.stamp)};
}

/* No byte is zero, as those of a freed page are. */
static struct bytes content_of(uint8_t number, char room[MOST_CHUNK_BYTES])
{
    size_t size = 1 + number * 1009U % MOST_CHUNK_BYTES;
    memset(room, number | 1, size);
    room[size - 1] = (char)(number >> 1 | 0x80);
    return (struct bytes){room, size};
}

static void read_or_fill(uint8_t number, enum admission admission)
{
    char expected[MOST_CHUNK_BYTES], found[MOST_CHUNK_BYTES];
    struct chunk_key key = key_of(number);
    struct bytes content = content_of(number, expected);
    if (chunk_table_read(&table, &key, found, 0, content.size))
        CHECK(is_scribbled || memcmp(found, expected, content.size) == 0);
    else if (chunk_table_admit(&table, &key, content.size, admission, &(uint64_t){0}))
        chunk_table_put(&table, &key, content, admission == ADMIT_PATH);
}

/* There is one sweeper. */
static void run_sweep(bool is_periodic, const struct chunk_origin *dropped)
{
    if (is_sweeping)
        return;
    is_sweeping = true;
    sweep.is_periodic = is_periodic;
    sweep.dropped = dropped;
    sweep.n_dropped = dropped != NULL;
    chunk_sweep_run(&sweep, &table);
    is_sweeping = false;
}

static void scribble(uint8_t word)
{
    size_t offset = word < 16 ? word * 8U : CHUNK_PAGE_BYTES + (word - 16U) * 8;
    for (size_t i = 0; i < 8; i++)
        ((uint8_t *)table.header)[offset + i] = take_byte(&moves);
    is_scribbled = true;
}

static void act_as_reader(enum move move, uint8_t number)
{
    jmp_buf death;
    deaths[n_running - 1] = &death;
    if (setjmp(death) == 0)
        read_or_fill(number, (enum admission)move);
    deaths[n_running - 1] = NULL;
}

static void make_move(void)
{
    if (moves.size == 0)
        return;
    enum move move = take_byte(&moves) % N_MOVES;
    uint8_t number = take_byte(&moves);
    struct chunk_key key = key_of(number);
    deaths[n_running++] = NULL;
    if (move == MOVE_SWEEP || move == MOVE_DROP)
        run_sweep(move == MOVE_SWEEP, move == MOVE_DROP ? &key.origin : NULL);
    else if (move == MOVE_LIMIT)
        table.header->limit = number;
    else if (move == MOVE_SCRIBBLE)
        scribble(number);
    else
        act_as_reader(move, number);
    n_running--;
}

static void check_that_no_page_is_lost(size_t index_bytes)
{
    for (int i = 0; i < 3; i++)
        run_sweep(true, NULL);
    int64_t n_pages = table.header->n_pages;
    CHECK(n_pages >= 0);
    CHECK(chunk_table_resident_bytes(&table) <= index_bytes + (size_t)n_pages * CHUNK_PAGE_BYTES);
    table.header->limit = 0;
    run_sweep(true, NULL);
    CHECK(chunk_table_resident_bytes(&table) <= index_bytes);
}

void fuzz_one(struct bytes input)
{
    size_t size = chunk_index_bytes(CHUNK_SLOTS_PER_SET);
    void *index = NULL;
    int fd = segment_growing(size);
    CHECK(fd >= 0 && segment_map_writable(fd, size, &index) == 0);
    table = chunk_table_at(fd, index, size);
    table.header->next_page = size / CHUNK_PAGE_BYTES;
    table.header->limit = 64;
    sweep = (struct chunk_sweep){.checks_paths = true};
    is_scribbled = false;
    for (moves = input; moves.size > 0;)
        make_move();
    if (!is_scribbled)
        check_that_no_page_is_lost(size);
    chunk_table_revoke(&table);
    CHECK(chunk_table_resident_bytes(&table) <= size);
    munmap(index, size);
    close(fd);
}
