#include "proto/util/table.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/sharing.h"

/* Zeros are reads that nothing interrupts, so any mix of these bytes is a list of moves. */
void seeds_write(void)
{
    static const uint8_t bytes[] = {
        0, 0, 0, 0, 0, 1, 2, MOVE_SWEEP, MOVE_DROP, 7, 21, 133, MOVE_LIMIT, INTERRUPT_BY_KILL};
    for (uint64_t n_seeds = 0, counter = 0; n_seeds < 16; n_seeds++) {
        struct buffer seed = {0};
        for (; seed.size < 32 * (1 + n_seeds); counter++)
            buffer_append(&seed, &bytes[hash_bytes(&counter, sizeof counter) % LENGTH(bytes)], 1);
        seed_save(&seed);
    }
}
