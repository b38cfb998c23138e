#include "server/worker/values.h"

#include <stdlib.h>
#include <string.h>

#include "proto/model/values.h"
#include "server/worker/failure.h"
#include "server/worker/number.h"
#include "server/worker/reference.h"

/* The same part of each of `n` elements. */
struct column {
    const char *from;
    char *to;
    size_t from_step, to_step, n;
};

/* The output moves as it grows, so places in it are offsets. */
struct packing {
    struct file *file;
    struct buffer *out;
    size_t heap_start;
    uint64_t max_heap;
};

static void copy_column(struct column column, size_t size)
{
    if (column.from_step == size && column.to_step == size)
        memcpy(column.to, column.from, column.n * size);
    else
        for (size_t i = 0; i < column.n; i++)
            memcpy(column.to + i * column.to_step, column.from + i * column.from_step, size);
}

static int pack_odd_numbers(const struct form *form, struct column column)
{
    size_t from_size = form->stored_size, to_size = form->type.size;
    char *numbers = calloc(column.n, MAX(from_size, to_size));
    if (!numbers)
        return fail_for_memory();
    copy_column((struct column){column.from, numbers, column.from_step, from_size, column.n},
                from_size);
    int rc = numbers_standardize(form->stored_number, &form->type, column.n, numbers);
    copy_column((struct column){numbers, column.to, to_size, column.to_step, column.n}, to_size);
    free(numbers);
    return rc;
}

/* Of an array or a complex number. */
static size_t count_items(const h5c_datatype *type)
{
    return type->size / type->base->size;
}

/* Packs everything but pointers. */
static int pack_column(const struct form *form, struct column column)
{
    const h5c_datatype *type = &form->type;
    int rc = H5C_OK;
    if (form_is_plain(form)) {
        copy_column(column, type->size);
    } else if (type->number) {
        rc = pack_odd_numbers(form, column);
    } else if (type->type_class == H5C_CLASS_COMPOUND) {
        for (size_t i = 0; !rc && i < type->n_members; i++) {
            struct column member = column;
            member.from += form->stored_offsets[i];
            member.to += type->members[i].offset;
            rc = pack_column(form_of(type->members[i].type), member);
        }
    } else if (type->type_class == H5C_CLASS_ARRAY || type->type_class == H5C_CLASS_COMPLEX) {
        const struct form *base = form_of(type->base);
        for (size_t i = 0; !rc && i < column.n; i++)
            rc =
                pack_column(base, (struct column){column.from + i * column.from_step,
                                                  column.to + i * column.to_step, base->stored_size,
                                                  base->type.size, count_items(type)});
    }
    return rc;
}

static char *append_zeros(struct buffer *out, size_t size)
{
    char *zeros = buffer_reserve(out, size);
    if (!zeros)
        return NULL;
    out->size += size;
    return memset(zeros, 0, size);
}

/* Pointers in a compound need not be aligned. */
static char *string_at(const char *from)
{
    char *string;
    memcpy(&string, from, sizeof string);
    return string;
}

static hvl_t sequence_at(const char *from)
{
    hvl_t sequence;
    memcpy(&sequence, from, sizeof sequence);
    return sequence.p ? sequence : (hvl_t){0};
}

static int pack_elements(struct packing *packing, const struct form *form, const char *from,
                         size_t n);

/* Appends what one pointer leads to. */
static int pack_target(struct packing *packing, const struct form *form, const char *from,
                       uint64_t *length)
{
    struct buffer *out = packing->out;
    size_t start = out->size;
    if (form->type.type_class == H5C_CLASS_STRING) {
        const char *string = string_at(from);
        *length = string ? strlen(string) : 0;
        if (*length > 0)
            buffer_append(out, string, *length + 1);
        return H5C_OK;
    }
    if (form->type.type_class == H5C_CLASS_REFERENCE) {
        int rc = reference_pack(packing->file, form, from, out);
        *length = out->size - start;
        return rc;
    }
    hvl_t sequence = sequence_at(from);
    *length = sequence.len;
    if (sequence.len == 0)
        return H5C_OK;
    append_zeros(out, (packing->heap_start - start) % HEAP_ALIGNMENT);
    return pack_elements(packing, form_of(form->type.base), sequence.p, sequence.len);
}

static int pack_pointer(struct packing *packing, const struct form *form, const char *from,
                        size_t to)
{
    uint64_t length = 0;
    int rc = pack_target(packing, form, from, &length);
    if (rc)
        return rc;
    if (packing->out->failed || packing->out->size - packing->heap_start > packing->max_heap)
        return fail_for_memory();
    memcpy(packing->out->data + to, &length, sizeof length);
    return H5C_OK;
}

static int pack_pointers(struct packing *packing, const struct form *form, const char *from,
                         size_t to, size_t n)
{
    const h5c_datatype *type = &form->type;
    int rc = H5C_OK;
    for (; type->has_pointers && !rc && n > 0; n--, from += form->stored_size, to += type->size) {
        if (type->type_class == H5C_CLASS_ARRAY)
            rc = pack_pointers(packing, form_of(type->base), from, to, count_items(type));
        else if (type->type_class != H5C_CLASS_COMPOUND)
            rc = pack_pointer(packing, form, from, to);
        for (size_t i = 0; !rc && i < type->n_members; i++)
            rc = pack_pointers(packing, form_of(type->members[i].type),
                               from + form->stored_offsets[i], to + type->members[i].offset, 1);
    }
    return rc;
}

static int pack_elements(struct packing *packing, const struct form *form, const char *from,
                         size_t n)
{
    size_t start = packing->out->size, size = form->type.size;
    char *to = append_zeros(packing->out, n * size);
    if (!to)
        return fail_for_memory();
    int rc = pack_column(form, (struct column){from, to, form->stored_size, size, n});
    return rc ? rc : pack_pointers(packing, form, from, start, n);
}

int values_write(struct file *file, const struct form *form, const char *stored, size_t n,
                 uint64_t max_heap, struct buffer *out)
{
    struct packing packing = {file, out, out->size + n * form->type.size, max_heap};
    return n > 0 ? pack_elements(&packing, form, stored, n) : H5C_OK;
}

void values_release(const struct form *form, const char *stored, size_t n, bool from_malloc)
{
    const h5c_datatype *type = &form->type;
    for (; form->is_in_heap && n > 0; n--, stored += form->stored_size) {
        if (type->type_class == H5C_CLASS_REFERENCE) {
            new_reference_release(stored);
        } else if (type->type_class == H5C_CLASS_ARRAY) {
            values_release(form_of(type->base), stored, count_items(type), from_malloc);
        } else if (type->type_class == H5C_CLASS_SEQUENCE) {
            hvl_t sequence = sequence_at(stored);
            values_release(form_of(type->base), sequence.p, sequence.len, from_malloc);
            if (from_malloc)
                free(sequence.p);
        } else if (type->type_class == H5C_CLASS_STRING && from_malloc) {
            free(string_at(stored));
        }
        for (size_t i = 0; i < type->n_members; i++)
            values_release(form_of(type->members[i].type), stored + form->stored_offsets[i], 1,
                           from_malloc);
    }
}
