/*
 * An address name stands for the object at one address in one version of a file:
 *
 *   /.//@VERSION:ADDRESS[/path below it]
 *
 * Both numbers are 16 hexadecimal digits. No listing yields a path that starts with "/.//", so the
 * syntax hides no real link. In any other version of the file, the name is not found.
 */
#pragma once

#include "proto/model/stamp.h"

#define ADDRESS_NAME_BYTES sizeof "/.//@0123456789abcdef:0123456789abcdef"

struct address_name {
    uint64_t version, address;
    const char *below; /* the rest of the name, without leading slashes */
};

/* Hashes a stamp without its device, whose number differs between nodes that see one file. */
uint64_t address_version(const struct stamp *stamp);

void address_name_format(char name[ADDRESS_NAME_BYTES], uint64_t version, uint64_t address);
/* False if `name` is an ordinary path. Any number of leading slashes will do. */
bool address_name_parse(const char *name, struct address_name *parsed);
