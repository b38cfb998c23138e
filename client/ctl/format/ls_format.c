#include "client/ctl/format/ls_format.h"

#include <inttypes.h>

#include "client/ctl/format/json_value.h"
#include "client/ctl/format/notation.h"
#include "client/ctl/format/tabulate.h"
#include "proto/util/text.h"

#define VALUE_MAX_BYTES 80

static const char *const kind_names[] = {
    [H5C_DATASET] = "dataset", [H5C_GROUP] = "group", [H5C_NAMED_DATATYPE] = "datatype"};
static const char *const storage_names[] = {[H5C_CONTIGUOUS] = "contiguous",
                                            [H5C_COMPACT] = "compact",
                                            [H5C_CHUNKED] = "chunked",
                                            [H5C_EXTERNAL] = "external",
                                            [H5C_VIRTUAL] = "virtual"};

static void print_link(const h5c_entry *entry)
{
    fputs(" -> ", stdout);
    if (entry->link == H5C_EXTERNAL_LINK) {
        name_print(stdout, entry->target_file);
        putchar(':');
    }
    if (entry->link == H5C_USER_LINK)
        fputs("(user-defined link)", stdout);
    else
        name_print(stdout, entry->target);
}

static void print_summary(const h5c_info *info)
{
    printf("  %s", kind_names[info->kind]);
    if (info->kind == H5C_GROUP) {
        printf("  %" PRIu64 " link%s", info->n_links, plural(info->n_links));
        return;
    }
    if (info->kind == H5C_DATASET) {
        fputs(info->is_null ? "  null" : info->rank == 0 ? "  scalar" : "  ", stdout);
        if (info->rank > 0)
            shape_print(stdout, info->rank, info->shape);
    }
    fputs("  ", stdout);
    type_print(stdout, info->datatype);
}

static void print_filter(const h5c_filter *filter)
{
    /* Some filters' names go on with a semicolon and a URL. */
    text_print(stdout, (struct bytes){filter->name, strcspn(filter->name, ";")}, "");
    printf("#%u", filter->id);
    for (size_t i = 0; i < filter->n_parameters; i++)
        printf("%s%" PRIu32, i ? "," : "(", filter->parameters[i]);
    fputs(filter->n_parameters ? ")" : "", stdout);
}

static void print_storage(const h5c_info *info)
{
    printf("    %s", storage_names[info->storage]);
    if (info->storage == H5C_CHUNKED) {
        putchar(' ');
        shape_print(stdout, info->rank, info->chunk_shape);
    }
    if (info->n_sources > 0)
        printf(" from %zu source%s", info->n_sources, plural(info->n_sources));
    if (memcmp(info->shape, info->max_shape, (size_t)info->rank * sizeof *info->shape) != 0) {
        fputs("; max shape ", stdout);
        shape_print(stdout, info->rank, info->max_shape);
    }
    for (size_t i = 0; i < info->n_filters; i++) {
        fputs(i ? ", " : "; filters ", stdout);
        print_filter(&info->filters[i]);
    }
    if (info->served_because)
        print_line("; served: ", info->served_because);
    else
        puts(info->storage == H5C_VIRTUAL ? "; read as its sources are" : "; direct");
}

static void print_object(struct ls_format *format, const struct traversal_step *step)
{
    (void)format;
    name_print(stdout, step->path);
    if (step->entry && step->entry->link != H5C_HARD_LINK)
        print_link(step->entry);
    if (step->info)
        print_summary(step->info);
    if (step->same_as) {
        fputs("  same as ", stdout);
        name_print(stdout, step->same_as);
    }
    putchar('\n');
    if (step->error)
        print_line("    error: ", step->error);
    if (step->info && step->info->kind == H5C_DATASET)
        print_storage(step->info);
}

static void print_start_of(const h5c_request *value)
{
    /* The stream fails once it is full, which ends the printing. */
    char text[VALUE_MAX_BYTES + 8] = "";
    FILE *stream = allocated(fmemopen(text, sizeof text - 1, "w"));
    setbuf(stream, NULL);
    values_print(stream, value->datatype, value->buffer, value->result_rank, value->result_shape);
    fclose(stream);
    int length = (int)strlen(text), kept = MIN(length, VALUE_MAX_BYTES);
    while ((text[kept] & 0xc0) == 0x80) /* inside a character */
        kept--;
    printf("%.*s%s\n", kept, text, kept < length ? "..." : "");
}

static void print_attribute(struct ls_format *format, const char *name, const h5c_request *value,
                            const char *error)
{
    (void)format;
    fputs("    @", stdout);
    if (name)
        name_print(stdout, name);
    if (!value) {
        print_line("  error: ", error);
    } else if (value->is_null) {
        puts(" = null");
    } else {
        fputs(" = ", stdout);
        print_start_of(value);
    }
}

const struct ls_format ls_table = {.begin = print_object, .attribute = print_attribute};

static void put_type(json_t *object, const h5c_datatype *type)
{
    struct memory_text text;
    type_print(memory_text_open(&text), type);
    json_put(object, "type", json_from_text(memory_text_get(&text).data));
    memory_text_close(&text);
}

static json_t *from_shape(bool exists, int rank, const uint64_t *shape)
{
    return exists ? json_from_lengths((size_t)rank, shape) : json_null();
}

static json_t *from_filters(const h5c_info *info)
{
    json_t *filters = allocated(json_array());
    for (size_t i = 0; i < info->n_filters; i++) {
        const h5c_filter *filter = &info->filters[i];
        json_t *parameters = allocated(json_array());
        for (size_t j = 0; j < filter->n_parameters; j++)
            json_push(parameters, json_integer(filter->parameters[j]));
        json_push(filters, json_pack("{sIsoso}", "id", (json_int_t)filter->id, "name",
                                     json_from_text(filter->name), "parameters", parameters));
    }
    return filters;
}

static void put_dataset(json_t *object, const h5c_info *info)
{
    json_put(object, "shape", from_shape(!info->is_null, info->rank, info->shape));
    json_put(object, "max_shape", from_shape(!info->is_null, info->rank, info->max_shape));
    json_put(object, "storage", json_string(storage_names[info->storage]));
    json_put(object, "chunks",
             from_shape(info->storage == H5C_CHUNKED, info->rank, info->chunk_shape));
    json_put(object, "filters", from_filters(info));
    if (info->storage == H5C_VIRTUAL || info->storage == H5C_EXTERNAL)
        json_put(object, "sources", json_integer((json_int_t)info->n_sources));
    json_put(object, "direct", json_boolean(!info->served_because));
    if (info->served_because)
        json_put(object, "served_because", json_from_text(info->served_because));
}

static void put_info(json_t *object, const h5c_info *info)
{
    json_put(object, "kind", json_string(kind_names[info->kind]));
    if (info->kind == H5C_GROUP)
        json_put(object, "links", json_integer((json_int_t)MIN(info->n_links, INT64_MAX)));
    else
        put_type(object, info->datatype);
    if (info->kind == H5C_DATASET)
        put_dataset(object, info);
    json_put(object, "attributes", json_array());
}

static void put_link(json_t *object, const h5c_entry *entry)
{
    static const char *const names[] = {[H5C_HARD_LINK] = "hard",
                                        [H5C_SOFT_LINK] = "soft",
                                        [H5C_EXTERNAL_LINK] = "external",
                                        [H5C_USER_LINK] = "user-defined"};
    json_put(object, "link", json_string(names[entry->link]));
    if (*entry->target)
        json_put_name(object, "target", "target_bytes", entry->target);
    if (*entry->target_file)
        json_put_name(object, "target_file", "target_file_bytes", entry->target_file);
}

static void json_begin_object(struct ls_format *format, const struct traversal_step *step)
{
    json_t *object = format->object = allocated(json_object());
    json_put_name(object, "path", "path_bytes", step->path);
    if (step->entry)
        put_link(object, step->entry);
    if (step->info)
        put_info(object, step->info);
    if (step->same_as)
        json_put(object, "same_as", json_from_text(step->same_as));
    if (step->error)
        json_put(object, "error", json_from_text(step->error));
}

static void json_add_attribute(struct ls_format *format, const char *name, const h5c_request *value,
                               const char *error)
{
    if (!name) {
        json_put(format->object, "attributes_error", json_from_text(error));
        return;
    }
    json_t *object = allocated(json_object());
    json_put_name(object, "name", "name_bytes", name);
    if (value) {
        put_type(object, value->datatype);
        json_put(object, "shape",
                 from_shape(!value->is_null, value->result_rank, value->result_shape));
        json_put(object, "value", json_from_array(value));
    } else {
        json_put(object, "error", json_from_text(error));
    }
    json_push(json_object_get(format->object, "attributes"), object);
}

static void json_end_object(struct ls_format *format)
{
    /* Print ASCII only, so that no character of a name can control a terminal. */
    char *line = allocated(json_dumps(format->object, JSON_ENSURE_ASCII));
    printf("%s\n%s", format->closing ? "," : "[", line);
    format->closing = "\n]\n";
    free(line);
    json_decref(format->object);
}

const struct ls_format ls_json = {json_begin_object, json_add_attribute, .end = json_end_object};
