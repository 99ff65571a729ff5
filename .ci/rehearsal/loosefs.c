/* A filesystem that treats names as a Mac's does: it ignores case and Unicode form, keeps the spelling that it
 * was given, and refuses a name that is not UTF-8. It keeps its files in another directory.
 *
 *     loosefs DIRECTORY MOUNT_POINT
 *
 * A file is one node under every spelling, so its locks and cached pages are shared. A directory is not: Linux
 * gives a directory's node one name, and would change everybody's working directory to the spelling that was
 * last looked up. So any other spelling of a directory is an alias: a node of its own, with nothing cached.
 *
 * The kernel does the locking, and nothing is synced. Renaming a file to another spelling of itself does nothing.
 */
#define _GNU_SOURCE
#define FUSE_USE_VERSION 34
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse_lowlevel.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <utf8proc.h>

#define BUCKETS 16384
#define LONG_TIME 3600.0

struct node {
    struct node *next;
    ino_t inode;
    uint64_t alias; /* 0, or a hash of the other spellings by which this directory was reached */
    uint64_t lookups;
    int fd;
};

static struct node root, *nodes[BUCKETS];
static struct fuse_session *session;
static char buffer[1 << 20];

static struct node *node_of(fuse_ino_t id) { return id == FUSE_ROOT_ID ? &root : (struct node *)id; }

static struct node **place_of(ino_t inode, uint64_t alias) {
    struct node **place = &nodes[inode % BUCKETS];
    while (*place && ((*place)->inode != inode || (*place)->alias != alias)) place = &(*place)->next;
    return place;
}

static const char *path_of(struct node *node) {
    static char path[32];
    sprintf(path, "/proc/self/fd/%d", node->fd);
    return path;
}

static void reply(fuse_req_t request, int result) { fuse_reply_err(request, result < 0 ? errno : 0); }

/* Names */

static int is_ascii(const char *name) {
    while (*name > 0 && *name < 127) name++;
    return !*name;
}

/* NULL if the name is not UTF-8. */
static char *fold(const char *name) {
    utf8proc_uint8_t *folded = NULL;
    utf8proc_map((const utf8proc_uint8_t *)name, 0, &folded, UTF8PROC_NULLTERM | UTF8PROC_DECOMPOSE | UTF8PROC_CASEFOLD);
    return (char *)folded;
}

static int alike(const char *one, const char *other) {
    if (is_ascii(one) && is_ascii(other)) return !strcasecmp(one, other);
    char *first = fold(one), *second = fold(other);
    int equal = first && second && !strcmp(first, second);
    free(first);
    free(second);
    return equal;
}

/* The spelling that the directory has for `name`, in `found`. It is `name` itself if there is no such entry. */
static const char *stored(struct node *directory, const char *name, char *found) {
    struct stat status;
    ssize_t size;
    if (!fstatat(directory->fd, name, &status, AT_SYMLINK_NOFOLLOW)) return name;
    lseek(directory->fd, 0, SEEK_SET);
    while ((size = getdents64(directory->fd, buffer, sizeof buffer)) > 0)
        for (char *at = buffer; at < buffer + size; at += ((struct dirent64 *)at)->d_reclen)
            if (alike(name, ((struct dirent64 *)at)->d_name)) return strcpy(found, ((struct dirent64 *)at)->d_name);
    return name;
}

#define STORED(directory, name) stored(directory, name, (char[NAME_MAX + 1]){0})

static int refuses(fuse_req_t request, const char *name) {
    char *folded = fold(name);
    if (!folded) fuse_reply_err(request, EILSEQ);
    free(folded);
    return !folded;
}

/* What the kernel has cached under the stored spellings must hear of a change that was made under others. */

struct stale {
    fuse_ino_t parent;
    char name[NAME_MAX + 1];
};

static void *drop_entry(void *argument) {
    struct stale *entry = argument;
    fuse_lowlevel_notify_inval_entry(session, entry->parent, entry->name, strlen(entry->name));
    free(entry);
    return NULL;
}

static void changed(struct node *directory, const char *name, const char *stored_name) {
    struct node *plain = directory->alias ? *place_of(directory->inode, 0) : directory;
    if (!plain || (!directory->alias && !strcmp(name, stored_name))) return;
    struct stale *entry = malloc(sizeof *entry);
    entry->parent = plain == &root ? FUSE_ROOT_ID : (fuse_ino_t)plain;
    strcpy(entry->name, stored_name);
    fuse_lowlevel_notify_inval_inode(session, entry->parent, -1, 0);
    pthread_t thread; /* dropping an entry waits for a lock that the present request may hold */
    pthread_create(&thread, NULL, drop_entry, entry);
    pthread_detach(thread);
}

/* Nodes */

static void lookup(fuse_req_t request, fuse_ino_t parent, const char *name) {
    struct node *directory = node_of(parent);
    struct fuse_entry_param entry = {0};
    const char *real = STORED(directory, name);
    if (fstatat(directory->fd, real, &entry.attr, AT_SYMLINK_NOFOLLOW)) return reply(request, -1);
    int is_directory = S_ISDIR(entry.attr.st_mode);
    uint64_t alias = is_directory ? directory->alias : 0;
    if (is_directory && real != name)
        for (const char *at = name; *at; at++) alias = (alias * 1099511628211 + (unsigned char)*at) | 1ULL << 63;
    struct node **place = place_of(entry.attr.st_ino, alias);
    if (!*place) {
        int access = is_directory ? O_RDONLY : S_ISREG(entry.attr.st_mode) ? O_RDWR : O_PATH;
        int fd = openat(directory->fd, real, access | O_NOFOLLOW);
        if (fd < 0) return reply(request, -1);
        *place = malloc(sizeof **place);
        **place = (struct node){.inode = entry.attr.st_ino, .alias = alias, .fd = fd};
    }
    (*place)->lookups++;
    entry.ino = (fuse_ino_t)*place;
    entry.attr_timeout = alias ? 0 : LONG_TIME;
    entry.entry_timeout = is_directory && !alias ? LONG_TIME : 0; /* a file may go under another spelling */
    fuse_reply_entry(request, &entry);
}

static void forget(fuse_req_t request, fuse_ino_t id, uint64_t count) {
    struct node *node = node_of(id);
    if (node != &root && !(node->lookups -= count)) {
        *place_of(node->inode, node->alias) = node->next;
        close(node->fd);
        free(node);
    }
    fuse_reply_none(request);
}

static void getattr(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file) {
    struct stat status;
    if (fstat(node_of(id)->fd, &status)) return reply(request, -1);
    fuse_reply_attr(request, &status, node_of(id)->alias ? 0 : LONG_TIME);
}

static void setattr(fuse_req_t request, fuse_ino_t id, struct stat *to, int which, struct fuse_file_info *file) {
    struct node *node = node_of(id);
    uid_t user = which & FUSE_SET_ATTR_UID ? to->st_uid : (uid_t)-1;
    gid_t group = which & FUSE_SET_ATTR_GID ? to->st_gid : (gid_t)-1;
    struct timespec times[] = {to->st_atim, to->st_mtim};
    if (which & FUSE_SET_ATTR_ATIME_NOW) times[0].tv_nsec = UTIME_NOW;
    if (which & FUSE_SET_ATTR_MTIME_NOW) times[1].tv_nsec = UTIME_NOW;
    if (!(which & FUSE_SET_ATTR_ATIME)) times[0].tv_nsec = UTIME_OMIT;
    if (!(which & FUSE_SET_ATTR_MTIME)) times[1].tv_nsec = UTIME_OMIT;
    if ((which & (FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID) && fchownat(node->fd, "", user, group, AT_EMPTY_PATH)) ||
        (which & FUSE_SET_ATTR_MODE && chmod(path_of(node), to->st_mode)) ||
        (which & FUSE_SET_ATTR_SIZE && ftruncate(node->fd, to->st_size)) ||
        utimensat(node->fd, "", times, AT_EMPTY_PATH))
        return reply(request, -1);
    getattr(request, id, file);
}

/* Changes to a directory */

static void made(fuse_req_t request, fuse_ino_t parent, const char *name, int result) {
    const struct fuse_ctx *caller = fuse_req_ctx(request);
    if (result) return reply(request, -1);
    if (caller->uid && fchownat(node_of(parent)->fd, name, caller->uid, caller->gid, AT_SYMLINK_NOFOLLOW))
        return reply(request, -1);
    changed(node_of(parent), name, name);
    lookup(request, parent, name);
}

static void make_node(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode, dev_t device) {
    struct node *directory = node_of(parent);
    if (!refuses(request, name)) made(request, parent, name, mknodat(directory->fd, STORED(directory, name), mode, device));
}

static void make_directory(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode) {
    struct node *directory = node_of(parent);
    if (!refuses(request, name)) made(request, parent, name, mkdirat(directory->fd, STORED(directory, name), mode));
}

static void make_symlink(fuse_req_t request, const char *target, fuse_ino_t parent, const char *name) {
    struct node *directory = node_of(parent);
    if (!refuses(request, name)) made(request, parent, name, symlinkat(target, directory->fd, STORED(directory, name)));
}

static void make_link(fuse_req_t request, fuse_ino_t id, fuse_ino_t parent, const char *name) {
    struct node *directory = node_of(parent);
    if (!refuses(request, name))
        made(request, parent, name, linkat(node_of(id)->fd, "", directory->fd, STORED(directory, name), AT_EMPTY_PATH));
}

static void remove_entry(fuse_req_t request, fuse_ino_t parent, const char *name, int flags) {
    const char *real = STORED(node_of(parent), name);
    if (unlinkat(node_of(parent)->fd, real, flags)) return reply(request, -1);
    changed(node_of(parent), name, real);
    reply(request, 0);
}

static void remove_file(fuse_req_t request, fuse_ino_t parent, const char *name) { remove_entry(request, parent, name, 0); }

static void remove_directory(fuse_req_t request, fuse_ino_t parent, const char *name) {
    remove_entry(request, parent, name, AT_REMOVEDIR);
}

static void move(fuse_req_t request, fuse_ino_t parent, const char *name, fuse_ino_t new_parent, const char *new_name,
                 unsigned flags) {
    struct node *from = node_of(parent), *to = node_of(new_parent);
    const char *old = STORED(from, name), *new = STORED(to, new_name);
    if (refuses(request, new_name)) return;
    if (from->inode == to->inode && !strcmp(old, new)) new = new_name; /* only the spelling changes */
    if (renameat2(from->fd, old, to->fd, new, flags)) return reply(request, -1);
    changed(from, name, old);
    changed(to, new_name, new);
    reply(request, 0);
}

/* Contents. Files are neither opened nor closed here, which spares two requests each. */

static void open_file(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file) { fuse_reply_err(request, ENOSYS); }

static void read_file(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset, struct fuse_file_info *file) {
    ssize_t count = pread(node_of(id)->fd, buffer, size < sizeof buffer ? size : sizeof buffer, offset);
    count < 0 ? fuse_reply_err(request, errno) : fuse_reply_buf(request, buffer, count);
}

static void write_file(fuse_req_t request, fuse_ino_t id, const char *data, size_t size, off_t offset,
                       struct fuse_file_info *file) {
    ssize_t count = pwrite(node_of(id)->fd, data, size, offset);
    count < 0 ? fuse_reply_err(request, errno) : fuse_reply_write(request, count);
}

static void read_symlink(fuse_req_t request, fuse_ino_t id) {
    char target[PATH_MAX + 1] = {0};
    readlinkat(node_of(id)->fd, "", target, PATH_MAX) < 0 ? fuse_reply_err(request, errno) : fuse_reply_readlink(request, target);
}

static void read_directory(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset, struct fuse_file_info *file) {
    static char listed[1 << 15];
    size_t used = 0;
    lseek(node_of(id)->fd, offset, SEEK_SET);
    ssize_t count = getdents64(node_of(id)->fd, listed, sizeof listed);
    for (char *at = listed; at < listed + count; at += ((struct dirent64 *)at)->d_reclen) {
        struct dirent64 *entry = (struct dirent64 *)at;
        struct stat status = {.st_ino = entry->d_ino, .st_mode = DTTOIF(entry->d_type)};
        size_t needed = fuse_add_direntry(request, buffer + used, size - used, entry->d_name, &status, entry->d_off);
        if (needed > size - used) break;
        used += needed;
    }
    fuse_reply_buf(request, buffer, used);
}

static void measure(fuse_req_t request, fuse_ino_t id) {
    struct statvfs status;
    fstatvfs(root.fd, &status) ? fuse_reply_err(request, errno) : fuse_reply_statfs(request, &status);
}

static void begin(void *data, struct fuse_conn_info *connection) {
    connection->want &= ~(FUSE_CAP_ATOMIC_O_TRUNC | FUSE_CAP_HANDLE_KILLPRIV | FUSE_CAP_AUTO_INVAL_DATA);
}

static const struct fuse_lowlevel_ops operations = {
    .init = begin, .lookup = lookup, .forget = forget, .getattr = getattr, .setattr = setattr, .statfs = measure,
    .mknod = make_node, .mkdir = make_directory, .symlink = make_symlink, .link = make_link,
    .unlink = remove_file, .rmdir = remove_directory, .rename = move,
    .open = open_file, .read = read_file, .write = write_file, .readlink = read_symlink, .readdir = read_directory,
};

int main(int count, char **words) {
    if (count != 3) return fputs("usage: loosefs DIRECTORY MOUNT_POINT\n", stderr), 2;
    struct stat status;
    if ((root.fd = open(words[1], O_RDONLY | O_DIRECTORY)) < 0 || fstat(root.fd, &status)) return perror(words[1]), 1;
    root.inode = status.st_ino;
    *place_of(root.inode, 0) = &root;
    struct rlimit limit; /* each node keeps a descriptor */
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    umask(0);
    struct fuse_args options = FUSE_ARGS_INIT(2, ((char *[]){words[0], "-oallow_other,default_permissions"}));
    session = fuse_session_new(&options, &operations, sizeof operations, NULL);
    if (!session || fuse_session_mount(session, words[2]) || fuse_daemonize(0)) return 1;
    return fuse_session_loop(session) != 0; /* it ends when it is unmounted */
}
