/* Quantities as people like to read them. */
#ifndef CTL_UNITS_H
#define CTL_UNITS_H

#include <stddef.h>

struct quantity {
    char text[48];
};

struct quantity format_bytes(double bytes);
struct quantity format_seconds(double seconds);
/* A share from 0 to 1, as a percentage. */
struct quantity format_rate(double share);
/* In the unit that the end of the name gives: _bytes, _rate, _seconds, _per_second, or a count. */
struct quantity format_named(const char *name, double amount);

static inline const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

#endif
