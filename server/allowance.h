/* How the free memory is divided among the jobs under way. */
#ifndef SERVER_ALLOWANCE_H
#define SERVER_ALLOWANCE_H

struct daemon;
struct job;

/* Sets the memory that a job may take if it is sent now, or 0 if it must wait. */
void allowance_set(const struct daemon *daemon, struct job *job);

#endif
