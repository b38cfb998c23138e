#include "client/ctl/figures.h"

#include "client/ctl/command.h"
#include "h5ctools.h"

static json_t *json_from_number(const msgpack_object *number)
{
    switch (number->type) {
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        return json_integer((json_int_t)MIN(number->via.u64, INT64_MAX));
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        return json_integer(number->via.i64);
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        return json_real(number->via.f64);
    default:
        return NULL;
    }
}

static void collect_figures(struct cursor *values, void *figures)
{
    if (!cursor_require(values, cursor_next_is(values, MSGPACK_OBJECT_MAP)))
        return;
    const msgpack_object_map *map = &values->next->via.map;
    for (size_t i = 0; i < map->size && cursor_ok(values); i++) {
        struct bytes name = decode_bytes(&(struct cursor){values->parser, &map->ptr[i].key, 1});
        json_t *number = json_from_number(&map->ptr[i].val);
        cursor_require(values, json_object_setn_new(figures, name.data, name.size, number) == 0);
    }
}

json_t *figures_fetch(h5c_client *client)
{
    json_t *figures = allocated(json_object());
    if (tools_control(client, OP_STATS, (struct bytes){0}, collect_figures, figures) == H5C_OK)
        return figures;
    json_decref(figures);
    return NULL;
}
