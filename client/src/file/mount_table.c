#include "client/src/file/mount_table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/util/table.h"

#define MOUNT_ID_LABEL "mnt_id:"
#define END_OF_TAGS " - "

/* The first line that starts with `prefix`, for the caller to free, or NULL. */
static char *find_line(const char *path, const char *prefix)
{
    FILE *file = fopen(path, "re");
    char *line = NULL;
    bool is_found = false;
    for (size_t room = 0; file && !is_found && getline(&line, &room, file) > 0;)
        is_found = strncmp(line, prefix, strlen(prefix)) == 0;
    if (file)
        fclose(file);
    if (is_found)
        return line;
    free(line);
    return NULL;
}

static const char *take_word(char **rest)
{
    const char *word = strsep(rest, " \n");
    return word ? word : "";
}

/* A line is like "41 30 0:52 / /mnt rw,nosuid - fuse.sshfs host:/ rw". */
void mount_entry_init(struct mount_entry *entry, int fd)
{
    char text[48];
    snprintf(text, sizeof text, "/proc/self/fdinfo/%d", fd);
    /* Search by the mount's id, since a file need not have the device that its mount has. */
    char *number = find_line(text, MOUNT_ID_LABEL);
    entry->line = NULL;
    if (number) {
        snprintf(text, sizeof text, "%ld ", strtol(number + strlen(MOUNT_ID_LABEL), NULL, 10));
        entry->line = find_line("/proc/self/mountinfo", text);
    }
    free(number);
    char *rest = entry->line ? strstr(entry->line, END_OF_TAGS) : NULL;
    if (rest)
        rest += strlen(END_OF_TAGS);
    entry->type = take_word(&rest);
    entry->source = take_word(&rest);
    entry->options = take_word(&rest);
}

void mount_entry_deinit(struct mount_entry *entry)
{
    free(entry->line);
}

uint64_t boot_identity(void)
{
    char *name = find_line("/proc/sys/kernel/random/boot_id", "");
    uint64_t identity = hash_text(name);
    free(name);
    return identity;
}
