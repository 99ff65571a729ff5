/* Preloaded into every program, this denies what macOS may deny: the environments of other processes, which system
 * programs hide, and the boot id, which agents' sandboxes hide. Covering those files with mounts would stop tests
 * from mounting a /proc of their own.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int is_denied(const char *path) {
    if (strncmp(path, "/proc/", 6)) return 0;
    if (!fnmatch("/proc/[0-9]*/environ", path, FNM_PATHNAME)) return atoi(path + 6) != getpid();
    return !strcmp(path, "/proc/sys/kernel/random/boot_id");
}

/* Python opens files through this one. */
int open64(const char *path, int flags, int mode) {
    static int (*next)(const char *, int, ...);
    if (is_denied(path)) return errno = EPERM, -1;
    if (!next) next = dlsym(RTLD_NEXT, "open64");
    return next(path, flags, mode);
}
