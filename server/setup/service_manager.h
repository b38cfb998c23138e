/* Socket activation and notification for systemd. Both do nothing in a build without it. */
#pragma once

enum {
    MANAGER_GAVE_NONE = -1,
    MANAGER_GAVE_UNUSABLE = -2
};

/* The listening socket that the daemon was started with, or a MANAGER_GAVE_ value. */
int service_manager_take_socket(void);
void service_manager_notify(const char *state);
