/* Quantities as people like to read them. */
#ifndef CTL_UNITS_H
#define CTL_UNITS_H

struct quantity {
    char text[48];
};

struct quantity format_bytes(double bytes);
struct quantity format_seconds(double seconds);
/* A share from 0 to 1, as a percentage. */
struct quantity format_rate(double share);

#endif
