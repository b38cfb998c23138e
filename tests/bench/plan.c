#include "tests/bench/plan.h"

#include <stdlib.h>

#include "tests/bench/support.h"

struct plan plan_draw(const struct job *job)
{
    struct plan plan = {
        .reads = must_allocate(job->n_rounds * job->reads_per_round, sizeof(struct read))};
    struct read *read = plan.reads;
    srand48(1);
    for (size_t round = 0; round < job->n_rounds; round++) {
        size_t offset = 0;
        for (size_t i = 0; i < job->reads_per_round; i++, read++) {
            *read = job->draw(job, round, i);
            read->offset = offset;
            offset += read->size;
        }
        plan.out_bytes = MAX(plan.out_bytes, offset);
    }
    return plan;
}

size_t draw_unique(size_t index, size_t n)
{
    static size_t *deck;
    if (index == 0 || !deck) {
        free(deck);
        deck = must_allocate(n, sizeof *deck);
        for (size_t i = 0; i < n; i++) {
            size_t place = lrand48() % (i + 1);
            deck[i] = deck[place];
            deck[place] = i;
        }
    }
    return deck[index];
}
