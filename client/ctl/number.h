/* Numbers as text. A float gets the fewest digits that read back as the same value of its type. */
#ifndef CTL_NUMBER_H
#define CTL_NUMBER_H

#include "h5ctypes.h"

struct number_text {
    char text[56];
};

/* `element` is in the machine's byte order, and need not be aligned. */
struct number_text number_format(const h5c_datatype *type, const void *element);

#endif
