#pragma once

/* Compiles a function for several instruction sets, and picks one at load time. Sanitized builds
 * leave this out, because the choice runs before the sanitizer is ready. */
#if defined(__x86_64__) && !defined(H5C_SANITIZED) && !defined(__clang__)
#define VECTORIZED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORIZED
#endif
