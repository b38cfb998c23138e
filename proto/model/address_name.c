#include "proto/model/address_name.h"

#include "proto/util/table.h"

#define PREFIX ".//@"
#define N_DIGITS 16

static const char digits[] = "0123456789abcdef";

uint64_t address_version(const struct stamp *stamp)
{
    const uint64_t parts[] = {stamp->inode, stamp->size, stamp->mtime, stamp->ctime, stamp->mount};
    return hash_bytes(parts, sizeof parts);
}

static char *put_number(char *text, uint64_t number, char after)
{
    for (int i = N_DIGITS; i-- > 0; number >>= 4)
        text[i] = digits[number & 15];
    text[N_DIGITS] = after;
    return text + N_DIGITS + 1;
}

void address_name_format(char name[ADDRESS_NAME_BYTES], uint64_t version, uint64_t address)
{
    put_number(put_number(stpcpy(name, "/" PREFIX), version, ':'), address, '\0');
}

static bool take_number(const char **text, uint64_t *number)
{
    if (strspn(*text, digits) != N_DIGITS)
        return false;
    *number = 0;
    for (int i = 0; i < N_DIGITS; i++)
        *number = *number << 4 | (uint64_t)(strchr(digits, *(*text)++) - digits);
    return true;
}

bool address_name_parse(const char *name, struct address_name *parsed)
{
    name += strspn(name, "/");
    if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
        return false;
    name += strlen(PREFIX);
    if (!take_number(&name, &parsed->version) || *name++ != ':' ||
        !take_number(&name, &parsed->address))
        return false;
    parsed->below = name + strspn(name, "/");
    return *name == '\0' || *name == '/';
}
