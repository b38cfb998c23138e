#include "server/worker/number.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "proto/model/exact.h"
#include "server/worker/failure.h"
#include "server/worker/number_format.h"

static hid_t ids[H5C_LONG_DOUBLE + 1][2];
static hid_t without_clamping;

static H5T_conv_ret_t refuse_to_clamp(H5T_conv_except_t event, hid_t from_type, hid_t to_type,
                                      void *from, void *to, void *context)
{
    (void)event, (void)from_type, (void)to_type, (void)from, (void)to, (void)context;
    fail(H5C_ERR_TYPE, "it holds an integer that needs more than 64 bits; ask for a float type");
    return H5T_CONV_ABORT;
}

static hid_t make_half_float(void)
{
    hid_t half = H5Tcopy(H5T_IEEE_F32LE);
    bool made = H5Tset_fields(half, 15, 10, 5, 0, 10) >= 0 && H5Tset_size(half, 2) >= 0 &&
                H5Tset_ebias(half, 15) >= 0;
    return made ? half : H5I_INVALID_HID;
}

bool numbers_init(void)
{
    const hid_t models[] = {
        [H5C_INT8] = H5T_STD_I8LE,         [H5C_UINT8] = H5T_STD_U8LE,
        [H5C_INT16] = H5T_STD_I16LE,       [H5C_UINT16] = H5T_STD_U16LE,
        [H5C_INT32] = H5T_STD_I32LE,       [H5C_UINT32] = H5T_STD_U32LE,
        [H5C_INT64] = H5T_STD_I64LE,       [H5C_UINT64] = H5T_STD_U64LE,
        [H5C_FLOAT16] = make_half_float(), [H5C_FLOAT32] = H5T_IEEE_F32LE,
        [H5C_FLOAT64] = H5T_IEEE_F64LE,    [H5C_LONG_DOUBLE] = H5T_NATIVE_LDOUBLE,
    };
    for (h5c_type type = H5C_INT8; is_number_type(type); type++) {
        for (int big_endian = 0; big_endian <= 1; big_endian++) {
            ids[type][big_endian] = H5Tcopy(models[type]);
            if (H5Tset_order(ids[type][big_endian], big_endian ? H5T_ORDER_BE : H5T_ORDER_LE) < 0)
                return false;
        }
    }
    without_clamping = H5Pcreate(H5P_DATASET_XFER);
    return H5Pset_type_conv_cb(without_clamping, refuse_to_clamp, NULL) >= 0 &&
           H5Tclose(models[H5C_FLOAT16]) >= 0;
}

hid_t number_id(const h5c_datatype *type)
{
    return ids[type->number][type->big_endian];
}

static h5c_type nearest_integer(hid_t stored)
{
    size_t size = H5Tget_size(stored);
    bool is_signed = H5Tget_sign(stored) != H5T_SGN_NONE;
    for (h5c_type type = H5C_INT8; type <= H5C_UINT64; type++) {
        const h5c_datatype *candidate = datatype_number(type, false);
        if (candidate->size >= size && candidate->is_signed == is_signed)
            return type;
    }
    return is_signed ? H5C_INT64 : H5C_UINT64;
}

/* The same choice as h5py's. */
static h5c_type nearest_float(hid_t stored)
{
    static const struct {
        h5c_type type;
        size_t mantissa_bits;
        int64_t min_exponent, max_exponent;
    } formats[] = {
        {H5C_FLOAT16, 10, -14, 16},
        {H5C_FLOAT32, FLT_MANT_DIG - 1, FLT_MIN_EXP - 1, FLT_MAX_EXP},
        {H5C_FLOAT64, DBL_MANT_DIG - 1, DBL_MIN_EXP - 1, DBL_MAX_EXP},
    };
    size_t size = H5Tget_size(stored), exponent_bits = 0, mantissa_bits = 0;
    H5Tget_fields(stored, NULL, NULL, &exponent_bits, NULL, &mantissa_bits);
    int64_t bias = (uint32_t)H5Tget_ebias(stored);
    int64_t max_exponent = ((int64_t)1 << MIN(exponent_bits, 62)) - bias - 1;
    for (size_t i = 0; i < LENGTH(formats); i++)
        if (size <= datatype_number(formats[i].type, false)->size &&
            mantissa_bits <= formats[i].mantissa_bits && max_exponent <= formats[i].max_exponent &&
            1 - bias >= formats[i].min_exponent)
            return formats[i].type;
    return H5C_LONG_DOUBLE;
}

const h5c_datatype *number_nearest(hid_t stored)
{
    h5c_type type =
        H5Tget_class(stored) == H5T_INTEGER ? nearest_integer(stored) : nearest_float(stored);
    return datatype_number(type, H5Tget_order(stored) == H5T_ORDER_BE);
}

/* What the processor converts is right, and so is a change of byte order alone. */
static bool needs_mending(hid_t from, const h5c_datatype *to)
{
    if (H5Tequal(from, ids[to->number][0]) > 0 || H5Tequal(from, ids[to->number][1]) > 0)
        return false;
    return to->number == H5C_FLOAT16 || number_nearest(from)->number == H5C_FLOAT16 ||
           H5Tcompiler_conv(from, number_id(to)) <= 0;
}

/* Replaces libhdf5's result wherever there is one right answer. */
static void mend(const struct number_format *format, const char *stored, const h5c_datatype *to,
                 size_t n, char *converted)
{
    bool swaps = to->big_endian != HOST_BIG_ENDIAN;
    for (; n > 0; n--, stored += format->size, converted += to->size) {
        long double value;
        char exact[sizeof value];
        if (number_format_decode(format, stored, &value) && exact_store(value, to->number, exact))
            for (size_t i = 0; i < to->size; i++)
                converted[i] = exact[swaps ? to->size - 1 - i : i];
    }
}

static int convert(hid_t from, const h5c_datatype *to, size_t n, void *numbers, hid_t transfer)
{
    struct number_format format;
    char *stored = NULL;
    if (n > 0 && needs_mending(from, to) && number_format_init(&format, from)) {
        if (!(stored = malloc(n * format.size)))
            return fail_for_memory();
        memcpy(stored, numbers, n * format.size);
    }
    bool failed = H5Tconvert(from, number_id(to), n, numbers, NULL, transfer) < 0;
    int rc = failed ? fail_in_library() : H5C_OK;
    if (!rc && stored)
        mend(&format, stored, to, n, numbers);
    free(stored);
    return rc;
}

int numbers_convert(hid_t from, const h5c_datatype *to, size_t n, struct buffer *numbers)
{
    size_t size = n * to->size;
    if (!buffer_reserve(numbers, size - MIN(size, numbers->size)))
        return fail_for_memory();
    numbers->size = size;
    return convert(from, to, n, numbers->data, H5P_DEFAULT);
}

int numbers_standardize(hid_t from, const h5c_datatype *to, size_t n, void *numbers)
{
    hid_t transfer = to->type_class == H5C_CLASS_FLOAT ? H5P_DEFAULT : without_clamping;
    return convert(from, to, n, numbers, transfer);
}
