#include "client/ctl/units.h"

#include <stdio.h>
#include <string.h>

#include "proto/util/base.h"

struct unit {
    const char *name;
    double size;
    int decimals;
};

/* Uses the largest of `units`, which ascend, that is no more than the amount. */
static struct quantity format_in(const struct unit *units, size_t n_units, double amount)
{
    const struct unit *unit = &units[n_units - 1];
    while (unit > units && amount < unit->size)
        unit--;
    struct quantity result;
    snprintf(result.text, sizeof result.text, "%.*f %s", unit->decimals, amount / unit->size,
             unit->name);
    return result;
}

struct quantity format_bytes(double bytes)
{
    static const struct unit units[] = {
        {"B", 1, 0},        {"KiB", 0x1p10, 1}, {"MiB", 0x1p20, 1},
        {"GiB", 0x1p30, 1}, {"TiB", 0x1p40, 1}, {"PiB", 0x1p50, 1},
    };
    return format_in(units, LENGTH(units), bytes);
}

struct quantity format_seconds(double seconds)
{
    static const struct unit units[] = {
        {"us", 1e-6, 1}, {"ms", 1e-3, 1}, {"s", 1, 1},
        {"min", 60, 1},  {"h", 3600, 1},  {"days", 86400, 1},
    };
    return seconds == 0 ? (struct quantity){"0 s"} : format_in(units, LENGTH(units), seconds);
}

struct quantity format_rate(double share)
{
    /* "100.0 %" would hide that something missed. */
    double percent = share < 1 ? MIN(share * 100, 99.9) : share * 100;
    struct quantity result;
    snprintf(result.text, sizeof result.text, "%.1f %%", percent);
    return result;
}

static bool ends_with(const char *text, const char *end)
{
    size_t length = strlen(text), end_length = strlen(end);
    return length >= end_length && strcmp(text + length - end_length, end) == 0;
}

struct quantity format_named(const char *name, double amount)
{
    if (ends_with(name, "_bytes"))
        return format_bytes(amount);
    if (ends_with(name, "_rate"))
        return format_rate(amount);
    if (ends_with(name, "_seconds"))
        return format_seconds(amount);
    struct quantity result;
    if (ends_with(name, "_bytes_per_second"))
        snprintf(result.text, sizeof result.text, "%.40s/s", format_bytes(amount).text);
    else if (ends_with(name, "_per_second"))
        snprintf(result.text, sizeof result.text, "%.*f/s", amount > 0 && amount < 10, amount);
    else
        snprintf(result.text, sizeof result.text, "%.16g", amount);
    return result;
}
