/* What the daemon has to do with systemd. In a build without it, that is nothing. */
#pragma once

enum {
    MANAGER_GAVE_NONE = -1,
    MANAGER_GAVE_UNUSABLE = -2
};

/* The listening socket that the daemon was started with, or one of the above. */
int service_manager_take_socket(void);
void service_manager_notify(const char *state);
