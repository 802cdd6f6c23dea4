// Preloaded into a host, this makes a SIGSTOP look like a suspend: CLOCK_MONOTONIC leaves out as
// many nanoseconds as the file SUSPENDED_FOR holds, and the other clocks run on.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SECOND 1000000000

static const volatile int64_t *suspended;
static int (*real_clock_gettime)(clockid_t, struct timespec *);
static long (*real_syscall)(long, ...);

// Another library's constructor may need a clock before this one has run.
__attribute__((constructor)) static void prepare(void) {
    if (suspended) return;
    real_clock_gettime = dlsym(RTLD_NEXT, "clock_gettime");
    real_syscall = dlsym(RTLD_NEXT, "syscall");
    int file = open(getenv("SUSPENDED_FOR"), O_RDONLY);
    suspended = mmap(NULL, sizeof *suspended, PROT_READ, MAP_SHARED, file, 0);
    if (suspended == MAP_FAILED) abort();
    close(file);
}

static struct timespec shifted(struct timespec time, int64_t nanos) {
    int64_t rest = time.tv_nsec + nanos % SECOND + SECOND;
    return (struct timespec){time.tv_sec + nanos / SECOND + rest / SECOND - 1, rest % SECOND};
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    prepare();
    int64_t missed;
    int result;
    // The stop may come between the two readings.
    do {
        missed = *suspended;
        result = real_clock_gettime(clock, time);
    } while (missed != *suspended);
    if (result == 0 && clock == CLOCK_MONOTONIC) *time = shifted(*time, -missed);
    return result;
}

// Rust's threads wait until a time on that clock, which the kernel must get in its own terms.
long syscall(long number, ...) {
    prepare();
    long words[6];
    va_list list;
    va_start(list, number);
    for (int index = 0; index < 6; index++) words[index] = va_arg(list, long);
    va_end(list);
    struct timespec until;
    int waits = number == SYS_futex && ((int)words[1] & ~FUTEX_PRIVATE_FLAG) == FUTEX_WAIT_BITSET;
    if (waits && words[3]) {
        until = shifted(*(struct timespec *)words[3], *suspended);
        words[3] = (long)&until;
    }
    return real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
