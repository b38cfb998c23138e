#include <inttypes.h>

#include "client/ctl/command.h"
#include "client/ctl/element.h"
#include "client/ctl/ls.h"
#include "client/ctl/type_text.h"
#include "client/ctl/value.h"
#include "proto/util/text.h"

#define VALUE_MAX_BYTES 80

static void print_line(const char *label, const char *text)
{
    fputs(label, stdout);
    text_print(stdout, bytes_of(text), "");
    putchar('\n');
}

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
    printf("  %s", kind_name(info->kind));
    if (info->kind == H5C_GROUP) {
        printf("  %" PRIu64 " link%s", info->n_links, info->n_links == 1 ? "" : "s");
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
    /* Some names go on with a semicolon and an advertisement. */
    text_print(stdout, (struct bytes){filter->name, strcspn(filter->name, ";")}, "");
    printf("#%u", filter->id);
    for (size_t i = 0; i < filter->n_parameters; i++)
        printf("%s%" PRIu32, i ? "," : "(", filter->parameters[i]);
    fputs(filter->n_parameters ? ")" : "", stdout);
}

static void print_storage(const h5c_info *info)
{
    printf("    %s", storage_name(info->storage));
    if (info->storage == H5C_CHUNKED) {
        putchar(' ');
        shape_print(stdout, info->rank, info->chunk_shape);
    }
    if (info->n_sources > 0)
        printf(" from %zu source%s", info->n_sources, info->n_sources == 1 ? "" : "s");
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

static void print_item(struct visitor *visitor, const struct item *item)
{
    (void)visitor;
    name_print(stdout, item->path);
    if (item->entry && item->entry->link != H5C_HARD_LINK)
        print_link(item->entry);
    if (item->info)
        print_summary(item->info);
    if (item->same_as) {
        fputs("  same as ", stdout);
        name_print(stdout, item->same_as);
    }
    putchar('\n');
    if (item->error)
        print_line("    error: ", item->error);
    if (item->info && item->info->kind == H5C_DATASET)
        print_storage(item->info);
}

static void print_start_of(const struct array *value)
{
    /* The stream fails once it is full, which ends the printing. */
    char text[VALUE_MAX_BYTES + 8] = "";
    FILE *stream = allocated(fmemopen(text, sizeof text - 1, "w"));
    setbuf(stream, NULL);
    values_print(stream, value->type, value->elements.data, value->rank, value->shape);
    fclose(stream);
    int length = (int)strlen(text), kept = MIN(length, VALUE_MAX_BYTES);
    while ((text[kept] & 0xc0) == 0x80) /* inside a character */
        kept--;
    printf("%.*s%s\n", kept, text, kept < length ? "..." : "");
}

static void print_attribute(struct visitor *visitor, const struct attribute *attribute)
{
    (void)visitor;
    fputs("    @", stdout);
    if (attribute->name)
        name_print(stdout, attribute->name);
    if (!attribute->value) {
        print_line("  error: ", attribute->error);
    } else if (attribute->value->is_null) {
        puts(" = null");
    } else {
        fputs(" = ", stdout);
        print_start_of(attribute->value);
    }
}

int ls_table(h5c_client *client, const char *file, const char *name, bool recursive)
{
    struct visitor visitor = {.item = print_item, .attribute = print_attribute};
    return walk(client, file, name, recursive, &visitor);
}
