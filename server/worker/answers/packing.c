#include "server/worker/answers/packing.h"

#include "proto/model/values.h"
#include "server/worker/hdf5/failure.h"
#include "server/worker/runtime/memory_limit.h"
#include "server/worker/types/number_type.h"

/* One member or base, in each of `n` consecutive elements. */
struct strided_run {
    const char *from;
    char *to;
    size_t from_step, to_step, n;
};

/* The output buffer moves as it grows, so positions in it are kept as offsets. */
struct packing {
    struct hdf5_file *file;
    struct buffer *out;
    size_t heap_start;
    uint64_t max_heap;
    enum reference_naming naming;
};

static void copy_run(struct strided_run run, size_t size)
{
    if (run.from_step == size && run.to_step == size)
        memcpy(run.to, run.from, run.n * size);
    else
        for (size_t i = 0; i < run.n; i++)
            memcpy(run.to + i * run.to_step, run.from + i * run.from_step, size);
}

static int pack_odd_numbers(const struct element_type *element, struct strided_run run)
{
    size_t from_size = element->stored_size, to_size = element->type.size;
    char *numbers = memory_require(calloc(run.n, MAX(from_size, to_size)));
    copy_run((struct strided_run){run.from, numbers, run.from_step, from_size, run.n}, from_size);
    int rc = number_type_standardize(element->stored_number, &element->type, run.n, numbers);
    copy_run((struct strided_run){numbers, run.to, to_size, run.to_step, run.n}, to_size);
    free(numbers);
    return rc;
}

/* How many base items an array or a complex number has. */
static size_t count_items(const h5c_datatype *type)
{
    return type->size / type->base->size;
}

/* Packs everything but pointers. */
static int pack_run(const struct element_type *element, struct strided_run run)
{
    const h5c_datatype *type = &element->type;
    int rc = H5C_OK;
    if (element_is_plain(element)) {
        copy_run(run, type->size);
    } else if (type->number) {
        rc = pack_odd_numbers(element, run);
    } else if (type->type_class == H5C_CLASS_COMPOUND) {
        for (size_t i = 0; !rc && i < type->n_members; i++) {
            struct strided_run member = run;
            member.from += element->stored_offsets[i];
            member.to += type->members[i].offset;
            rc = pack_run(element_of(type->members[i].type), member);
        }
    } else if (type->type_class == H5C_CLASS_ARRAY || type->type_class == H5C_CLASS_COMPLEX) {
        const struct element_type *base = element_of(type->base);
        for (size_t i = 0; !rc && i < run.n; i++)
            rc = pack_run(base, (struct strided_run){run.from + i * run.from_step,
                                                     run.to + i * run.to_step, base->stored_size,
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

static int pack_elements(struct packing *packing, const struct element_type *element,
                         const char *from, size_t n);

/* Appends the target of one pointer to the heap. */
static int pack_target(struct packing *packing, const struct element_type *element,
                       const char *from, uint64_t *length)
{
    struct buffer *out = packing->out;
    size_t start = out->size;
    bool is_as_in_libhdf5 = packing->naming == NAME_AS_IN_LIBHDF5;
    if (element->type.type_class == H5C_CLASS_STRING) {
        const char *string = string_at(from);
        *length = string ? strlen(string) + is_as_in_libhdf5 : 0;
        if (*length > 0)
            buffer_append(out, string, strlen(string) + 1);
        return H5C_OK;
    }
    if (element->type.type_class == H5C_CLASS_REFERENCE && is_as_in_libhdf5) {
        memcpy(length, from, sizeof(hobj_ref_t));
        return H5C_OK;
    }
    if (element->type.type_class == H5C_CLASS_REFERENCE) {
        int rc = pack_reference(packing->file, element, from, packing->naming, out);
        *length = out->size - start;
        return rc;
    }
    hvl_t sequence = sequence_at(from);
    *length = sequence.len;
    if (sequence.len == 0)
        return H5C_OK;
    append_zeros(out, (packing->heap_start - start) % HEAP_ALIGNMENT);
    return pack_elements(packing, element_of(element->type.base), sequence.p, sequence.len);
}

static int pack_pointer(struct packing *packing, const struct element_type *element,
                        const char *from, size_t to)
{
    uint64_t length = 0;
    int rc = pack_target(packing, element, from, &length);
    if (rc)
        return rc;
    if (packing->out->failed || packing->out->size - packing->heap_start > packing->max_heap)
        return failure_for_memory();
    memcpy(packing->out->data + to, &length, sizeof length);
    return H5C_OK;
}

static int pack_pointers(struct packing *packing, const struct element_type *element,
                         const char *from, size_t to, size_t n)
{
    const h5c_datatype *type = &element->type;
    int rc = H5C_OK;
    for (; type->has_pointers && !rc && n > 0;
         n--, from += element->stored_size, to += type->size) {
        if (type->type_class == H5C_CLASS_ARRAY)
            rc = pack_pointers(packing, element_of(type->base), from, to, count_items(type));
        else if (type->type_class != H5C_CLASS_COMPOUND)
            rc = pack_pointer(packing, element, from, to);
        for (size_t i = 0; !rc && i < type->n_members; i++)
            rc = pack_pointers(packing, element_of(type->members[i].type),
                               from + element->stored_offsets[i], to + type->members[i].offset, 1);
    }
    return rc;
}

static int pack_elements(struct packing *packing, const struct element_type *element,
                         const char *from, size_t n)
{
    size_t start = packing->out->size, size = element->type.size;
    char *to = append_zeros(packing->out, n * size);
    if (!to)
        return failure_for_memory();
    int rc = pack_run(element, (struct strided_run){from, to, element->stored_size, size, n});
    return rc ? rc : pack_pointers(packing, element, from, start, n);
}

int pack_values(struct hdf5_file *file, const struct element_type *element, const char *stored,
                size_t n, uint64_t max_heap, enum reference_naming naming, struct buffer *out)
{
    struct packing packing = {file, out, out->size + n * element->type.size, max_heap, naming};
    return n > 0 ? pack_elements(&packing, element, stored, n) : H5C_OK;
}

void release_elements(const struct element_type *element, const char *stored, size_t n,
                      bool from_malloc)
{
    const h5c_datatype *type = &element->type;
    for (; element->is_in_heap && n > 0; n--, stored += element->stored_size) {
        if (type->type_class == H5C_CLASS_REFERENCE) {
            new_reference_release(stored);
        } else if (type->type_class == H5C_CLASS_ARRAY) {
            release_elements(element_of(type->base), stored, count_items(type), from_malloc);
        } else if (type->type_class == H5C_CLASS_SEQUENCE) {
            hvl_t sequence = sequence_at(stored);
            release_elements(element_of(type->base), sequence.p, sequence.len, from_malloc);
            if (from_malloc)
                free(sequence.p);
        } else if (type->type_class == H5C_CLASS_STRING && from_malloc) {
            free(string_at(stored));
        }
        for (size_t i = 0; i < type->n_members; i++)
            release_elements(element_of(type->members[i].type), stored + element->stored_offsets[i],
                             1, from_malloc);
    }
}
