/* Virtual mappings: numbering a region, and carrying a selection from one region to another. */
#include "client/src/select/projection.h"
#include "tests/unit/selections.h"

/* A region of the cube, and its cells in row-major order. */
struct side {
    struct region region;
    uint64_t numbers[2 * MOST_RANK * MOST_CELLS];
    uint64_t cells[MOST_CELLS], n_cells;
};

static void list_cells(struct side *side, int rank)
{
    side->region = (struct region){REGION_REGULAR, rank, 4 * (size_t)rank, side->numbers};
    side->n_cells = 0;
    for (uint64_t cell = 0; cell < count_cells(rank); cell++) {
        bool is_inside = true;
        for (int axis = 0; axis < rank; axis++) {
            const uint64_t *slab = side->numbers + 4 * axis; /* start, stride, count and block */
            uint64_t distance = coordinate_of(cell, rank, axis) - slab[0];
            is_inside &= distance / slab[1] < slab[2] && distance % slab[1] < slab[3];
        }
        if (is_inside)
            side->cells[side->n_cells++] = cell;
    }
}

/* The same cells as blocks of one element, listed backwards. */
static void make_irregular(struct side *side)
{
    int rank = side->region.rank;
    size_t n = 0;
    for (size_t i = side->n_cells; i-- > 0;)
        for (int corner = 0; corner < 2 * rank; corner++)
            side->numbers[n++] = coordinate_of(side->cells[i], rank, corner % rank);
    side->region = (struct region){REGION_BLOCKS, rank, n, side->numbers};
}

static void side_init(struct side *side, int rank)
{
    for (int axis = 0; axis < rank; axis++) {
        uint64_t start = random_below(4), block = 1 + random_below(2),
                 stride = block + random_below(2);
        uint64_t count = 1 + random_below((SIDE - start - block) / stride + 1);
        memcpy(side->numbers + 4 * axis, (uint64_t[]){start, stride, count, block},
               4 * sizeof start);
    }
    list_cells(side, rank);
    if (random_below(4) == 0)
        make_irregular(side);
}

TEST(a_region_is_numbered_in_row_major_order)
{
    static struct side side;
    for (int round = 0; round < 600; round++) {
        int rank = 1 + round % MOST_RANK;
        side_init(&side, rank);
        struct numbering numbering;
        numbering_init(&numbering, &side.region);
        assert_int_equal(numbering_index(&numbering), H5C_OK);
        assert_int_equal(numbering_count(&numbering), side.n_cells);
        for (uint64_t cell = 0, n = 0; cell < count_cells(rank); cell++) {
            uint64_t coordinates[MOST_RANK], found[MOST_RANK], ordinal;
            for (int axis = 0; axis < rank; axis++)
                coordinates[axis] = coordinate_of(cell, rank, axis);
            bool is_inside = n < side.n_cells && side.cells[n] == cell;
            assert_int_equal(numbering_ordinal(&numbering, coordinates, &ordinal), is_inside);
            if (!is_inside)
                continue;
            assert_int_equal(ordinal, n++);
            numbering_coordinates(&numbering, ordinal, found);
            assert_memory_equal(found, coordinates, (size_t)rank * sizeof *found);
        }
        numbering_deinit(&numbering);
    }
}

static int note_selection(const struct selection *selection, void *result)
{
    return selection_visit_all(selection, cube, note_row, result);
}

TEST(a_projection_pairs_elements_by_their_numbers)
{
    static struct side target, source;
    for (int round = 0; round < 1500; round++) {
        int rank = 1 + round % MOST_RANK;
        side_init(&target, rank);
        do
            side_init(&source, 1 + (int)random_below(MOST_RANK));
        while (source.n_cells != target.n_cells);
        struct sample sample;
        sample_init(&sample, rank);
        uint64_t found[MOST_CELLS], expected[MOST_CELLS], n_expected = 0, n_found;
        memset(found, 0xff, sizeof found);
        memset(expected, 0xff, sizeof expected);
        for (size_t i = 0; i < target.n_cells; i++) {
            if (sample.to[target.cells[i]] != NOWHERE) {
                expected[sample.to[target.cells[i]]] = source.cells[i];
                n_expected++;
            }
        }
        struct numbering to, from;
        numbering_init(&to, &target.region);
        numbering_init(&from, &source.region);
        assert_int_equal(projection_count(&sample.selection, &to, &n_found), H5C_OK);
        assert_int_equal(n_found, n_expected);
        assert_int_equal(projection_read(&sample.selection, &to, &from, note_selection, found),
                         H5C_OK);
        assert_memory_equal(found, expected, sizeof found);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_region_is_numbered_in_row_major_order),
        cmocka_unit_test(a_projection_pairs_elements_by_their_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
