#include "server/setup/service_manager.h"

#ifdef H5C_WITH_SYSTEMD

#include <stddef.h>
#include <systemd/sd-daemon.h>

int service_manager_take_socket(void)
{
    int n_sockets = sd_listen_fds(1), fd = SD_LISTEN_FDS_START;
    if (n_sockets <= 0)
        return MANAGER_GAVE_NONE;
    return n_sockets == 1 && sd_is_socket_unix(fd, SOCK_STREAM, 1, NULL, 0) > 0
               ? fd
               : MANAGER_GAVE_UNUSABLE;
}

void service_manager_notify(const char *state)
{
    sd_notify(0, state);
}

#else

int service_manager_take_socket(void)
{
    return MANAGER_GAVE_NONE;
}

void service_manager_notify(const char *state)
{
    (void)state;
}

#endif
