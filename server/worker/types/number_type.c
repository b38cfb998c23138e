#include "server/worker/types/number_type.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/model/exact.h"
#include "server/worker/hdf5/failure.h"
#include "server/worker/runtime/memory_limit.h"

#define MOST_EXPONENT_BITS 30

typedef unsigned __int128 bits;

/* Positions and widths are in bits. */
struct number_format {
    size_t size;
    H5T_order_t order;
    bool is_float, is_signed, implies_one;
    size_t digits_at, n_digits; /* all of an integer, or a float's mantissa */
    size_t sign_at, exponent_at, exponent_bits;
    int64_t bias;
};

static hid_t ids[H5C_LONG_DOUBLE + 1][2];
static hid_t without_clamping;

static H5T_conv_ret_t refuse_to_clamp(H5T_conv_except_t event, hid_t from_type, hid_t to_type,
                                      void *from, void *to, void *context)
{
    (void)event, (void)from_type, (void)to_type, (void)from, (void)to, (void)context;
    failure(H5C_ERR_TYPE, "it holds an integer that needs more than 64 bits; ask for a float type");
    return H5T_CONV_ABORT;
}

static hid_t make_half_float(void)
{
    hid_t half = H5Tcopy(H5T_IEEE_F32LE);
    bool made = H5Tset_fields(half, 15, 10, 5, 0, 10) >= 0 && H5Tset_size(half, 2) >= 0 &&
                H5Tset_ebias(half, 15) >= 0;
    return made ? half : H5I_INVALID_HID;
}

bool number_types_init(void)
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

hid_t number_type_id(const h5c_datatype *type)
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

/* Chooses the same type as h5py does. */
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

const h5c_datatype *number_type_nearest(hid_t stored)
{
    h5c_type type =
        H5Tget_class(stored) == H5T_INTEGER ? nearest_integer(stored) : nearest_float(stored);
    return datatype_number(type, H5Tget_order(stored) == H5T_ORDER_BE);
}

static bool lies_inside(const struct number_format *format, size_t at, size_t width)
{
    return width > 0 && width <= 8 * format->size && at <= 8 * format->size - width;
}

static bool init_float(struct number_format *format, hid_t type)
{
    H5T_norm_t norm = H5Tget_norm(type);
    format->implies_one = norm == H5T_NORM_IMPLIED;
    format->bias = (uint32_t)H5Tget_ebias(type);
    return (format->implies_one || norm == H5T_NORM_NONE) &&
           H5Tget_fields(type, &format->sign_at, &format->exponent_at, &format->exponent_bits,
                         &format->digits_at, &format->n_digits) >= 0 &&
           lies_inside(format, format->sign_at, 1) &&
           lies_inside(format, format->exponent_at, format->exponent_bits) &&
           format->exponent_bits <= MOST_EXPONENT_BITS && format->n_digits < 8 * format->size &&
           format->bias >> MOST_EXPONENT_BITS == 0;
}

/* False for a format that is too wide, or makes no sense. */
static bool number_format_init(struct number_format *format, hid_t type)
{
    *format = (struct number_format){.size = H5Tget_size(type),
                                     .order = H5Tget_order(type),
                                     .is_float = H5Tget_class(type) == H5T_FLOAT,
                                     .digits_at = (size_t)H5Tget_offset(type),
                                     .n_digits = H5Tget_precision(type)};
    format->is_signed = format->is_float || H5Tget_sign(type) == H5T_SGN_2;
    return format->size <= sizeof(bits) &&
           (format->order != H5T_ORDER_VAX || format->size % 2 == 0) &&
           (!format->is_float || init_float(format, type)) &&
           lies_inside(format, format->digits_at, format->n_digits);
}

static bits load(const struct number_format *format, const char *bytes)
{
    bits all = 0;
    for (size_t i = 0; i < format->size; i++) {
        size_t at = format->order == H5T_ORDER_BE    ? i
                    : format->order == H5T_ORDER_VAX ? i ^ 1
                                                     : format->size - 1 - i;
        all = all << 8 | (unsigned char)bytes[at];
    }
    return all;
}

static bits field(bits all, size_t at, size_t width)
{
    bits mask = width < 8 * sizeof all ? ((bits)1 << width) - 1 : ~(bits)0;
    return all >> at & mask;
}

/* Sets `value` to digits * 2^exponent, and tells whether that was exact. */
static bool scale(bits digits, int exponent, long double *value)
{
    long double whole = digits >> 64 ? (long double)digits : (long double)(uint64_t)digits;
    *value = ldexpl(whole, exponent);
    return (!(digits >> 64) || (whole < 0x1p128L && (bits)whole == digits)) &&
           ldexpl(*value, -exponent) == whole;
}

static bool decode_magnitude(const struct number_format *format, bits all, long double *value)
{
    bits digits = field(all, format->digits_at, format->n_digits);
    int64_t exponent = (int64_t)field(all, format->exponent_at, format->exponent_bits);
    size_t n_fraction_bits = format->n_digits - !format->implies_one;
    if (exponent == (INT64_C(1) << format->exponent_bits) - 1) {
        *value = INFINITY;
        return field(digits, 0, n_fraction_bits) == 0;
    }
    if (exponent == 0)
        exponent = 1; /* a subnormal */
    else if (format->implies_one)
        digits |= (bits)1 << n_fraction_bits;
    return scale(digits, (int)(exponent - format->bias - (int64_t)n_fraction_bits), value);
}

/* False for a NaN, and for a value that no long double equals. */
static bool number_format_decode(const struct number_format *format, const char *bytes,
                                 long double *value)
{
    bits all = load(format, bytes);
    bool is_exact, is_negative;
    if (format->is_float) {
        is_negative = field(all, format->sign_at, 1);
        is_exact = decode_magnitude(format, all, value);
    } else {
        bits digits = field(all, format->digits_at, format->n_digits);
        is_negative = format->is_signed && digits != field(digits, 0, format->n_digits - 1);
        is_exact = scale(is_negative ? field(-digits, 0, format->n_digits) : digits, 0, value);
    }
    *value = is_negative ? -*value : *value;
    return is_exact;
}

/* Hardware conversions are right, and so is a mere change of byte order. */
static bool needs_correction(hid_t from, const h5c_datatype *to)
{
    if (H5Tequal(from, ids[to->number][0]) > 0 || H5Tequal(from, ids[to->number][1]) > 0)
        return false;
    return to->number == H5C_FLOAT16 || number_type_nearest(from)->number == H5C_FLOAT16 ||
           H5Tcompiler_conv(from, number_type_id(to)) <= 0;
}

/* Replaces libhdf5's result wherever there is one right answer. */
static void correct(const struct number_format *format, const char *stored, const h5c_datatype *to,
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
    if (n > 0 && needs_correction(from, to) && number_format_init(&format, from))
        stored = memcpy(memory_require(malloc(n * format.size)), numbers, n * format.size);
    bool failed = H5Tconvert(from, number_type_id(to), n, numbers, NULL, transfer) < 0;
    int rc = failed ? failure_in_hdf5() : H5C_OK;
    if (!rc && stored)
        correct(&format, stored, to, n, numbers);
    free(stored);
    return rc;
}

int number_type_convert(hid_t from, const h5c_datatype *to, size_t n, struct buffer *numbers)
{
    size_t size = n * to->size;
    if (!buffer_reserve(numbers, size - MIN(size, numbers->size)))
        return failure_for_memory();
    numbers->size = size;
    return convert(from, to, n, numbers->data, H5P_DEFAULT);
}

int number_type_standardize(hid_t from, const h5c_datatype *to, size_t n, void *numbers)
{
    hid_t transfer = to->type_class == H5C_CLASS_FLOAT ? H5P_DEFAULT : without_clamping;
    return convert(from, to, n, numbers, transfer);
}
