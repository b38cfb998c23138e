/*
 * What becomes of a job that ran short. It is asked again for as long as it could get more: first
 * all the free memory, and then what idle things hold. Its file is never set aside.
 */
#ifndef SERVER_SHORTAGE_H
#define SERVER_SHORTAGE_H

#include "server/ask.h"

/* Has a job that outgrew its allowance asked again. False if there is no more to be had. */
bool shortage_retry(struct job *job);
/* For a worker that has ended of a shortage. Its job is asked again, or fails naming the limit. */
void shortage_judge(struct worker *worker, enum shortage shortage);
/* For one that was killed from outside, as the kernel does when it runs out of memory. */
void shortage_judge_kill(struct worker *worker);

#endif
