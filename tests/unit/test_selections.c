#include "client/src/select/subscripts.h"
#include "tests/unit/selections.h"

TEST(a_visit_takes_each_selected_element_of_a_box_once)
{
    for (int round = 0; round < 3000; round++) {
        int rank = round % (MOST_RANK + 1);
        struct sample sample;
        sample_init(&sample, rank);
        struct box box;
        box_init(&box, rank, cube);
        for (int axis = 0; axis < rank; axis++) {
            box.low[axis] = random_below(2) * random_below(SIDE);
            box.high[axis] -= random_below(2) * random_below(SIDE - box.low[axis]);
        }
        uint64_t found[MOST_CELLS], expected[MOST_CELLS];
        memset(found, 0xff, sizeof found);
        memset(expected, 0xff, sizeof expected);
        for (uint64_t cell = 0; cell < count_cells(rank); cell++) {
            bool is_inside = sample.to[cell] != NOWHERE;
            uint64_t from = 0;
            for (int axis = 0; axis < rank; axis++) {
                uint64_t index = coordinate_of(cell, rank, axis);
                is_inside &= index >= box.low[axis] && index < box.high[axis];
                from = from * SIDE + index - box.low[axis];
            }
            if (is_inside)
                expected[sample.to[cell]] = from;
        }
        assert_int_equal(selection_visit(&sample.selection, &box, note_row, found), H5C_OK);
        assert_memory_equal(found, expected, sizeof found);
    }
}

TEST(a_grid_iter_meets_just_the_chunks_with_selected_elements)
{
    for (int round = 0; round < 1000; round++) {
        int rank = 1 + round % MOST_RANK;
        struct sample sample;
        sample_init(&sample, rank);
        uint64_t chunk_shape[MOST_RANK];
        for (int axis = 0; axis < rank; axis++)
            chunk_shape[axis] = 1 + random_below(SIDE);
        bool is_touched[MOST_CELLS] = {0};
        for (uint64_t cell = 0; cell < count_cells(rank); cell++) {
            uint64_t chunk = 0;
            for (int axis = 0; axis < rank; axis++)
                chunk = chunk * SIDE + coordinate_of(cell, rank, axis) / chunk_shape[axis];
            is_touched[chunk] |= sample.to[cell] != NOWHERE;
        }
        struct grid_iter iter;
        grid_iter_start(&iter, &sample.selection, chunk_shape);
        bool has_more = true;
        for (uint64_t chunk = 0; chunk < MOST_CELLS; chunk++) {
            if (!is_touched[chunk])
                continue;
            assert_true(has_more);
            for (int axis = 0; axis < rank; axis++)
                assert_int_equal(iter.cell[axis], coordinate_of(chunk, rank, axis));
            has_more = grid_iter_next(&iter);
        }
        assert_false(has_more);
    }
}

/* As Python's slice.indices. */
static int64_t clamp_bound(int64_t bound, int64_t length, int64_t step, bool is_stop)
{
    int64_t low = step < 0 ? -1 : 0, high = length + low;
    if (bound == H5C_OMITTED)
        return is_stop == (step > 0) ? high : low;
    return MAX(low, MIN(high, bound < 0 ? bound + length : bound));
}

static int64_t random_bound(void)
{
    static const int64_t extremes[] = {H5C_OMITTED, INT64_MIN + 1, INT64_MAX};
    return random_below(3) ? (int64_t)random_below(25) - 12 : extremes[random_below(3)];
}

TEST(slices_mean_what_they_do_in_python)
{
    for (int round = 0; round < 20000; round++) {
        int64_t length = round % 10,
                step = (1 + (int64_t)random_below(4)) * (random_below(2) ? 1 : -1);
        h5c_subscript slice = {H5C_SLICE, random_bound(), random_bound(), step, NULL, 0};
        struct arrangement arrangement = {0};
        struct run run;
        assert_int_equal(subscript_run(&slice, 0, (uint64_t)length, &run, &arrangement), H5C_OK);
        int64_t stop = clamp_bound(slice.stop, length, step, true);
        uint64_t n = 0;
        for (int64_t i = clamp_bound(slice.start, length, step, false);
             step > 0 ? i < stop : i > stop; i += step, n++)
            assert_int_equal(run.start + (arrangement.reversed ? run.count - 1 - n : n) * run.step,
                             i);
        assert_int_equal(run.count, n);
    }
}

TEST(an_index_counts_from_either_end)
{
    for (int64_t given = -7; given <= 7; given++) {
        uint64_t index;
        bool fits = given >= -5 && given < 5;
        assert_int_equal(subscript_index(given, 0, 5, &index), fits ? H5C_OK : H5C_ERR_RANGE);
        assert_true(!fits || index == (uint64_t)(given + 5) % 5);
    }
}

TEST(an_ellipsis_stands_for_the_axes_not_named)
{
    const h5c_subscript given[] = {{.kind = H5C_INDEX},
                                   {.kind = H5C_ELLIPSIS},
                                   {.kind = H5C_INDEX}},
                        *by_axis[4];
    h5c_request request = {.subscripts = given, .n_subscripts = LENGTH(given)};
    assert_int_equal(subscripts_by_axis(&request, 4, by_axis), H5C_OK);
    assert_true(by_axis[0] == &given[0] && by_axis[3] == &given[2]);
    assert_true(by_axis[1]->kind == H5C_SLICE && by_axis[2]->stop == H5C_OMITTED);
    assert_int_equal(subscripts_by_axis(&request, 1, by_axis), H5C_ERR_RANGE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_visit_takes_each_selected_element_of_a_box_once),
        cmocka_unit_test(a_grid_iter_meets_just_the_chunks_with_selected_elements),
        cmocka_unit_test(slices_mean_what_they_do_in_python),
        cmocka_unit_test(an_index_counts_from_either_end),
        cmocka_unit_test(an_ellipsis_stands_for_the_axes_not_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
