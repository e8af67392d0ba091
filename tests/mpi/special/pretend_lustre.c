/* Linked into a program, this makes every file seem to be on a Lustre of 4 devices. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { kDevices = 4, kLustreMagic = 0x0BD00BD0, kLayoutMagic = 0x0BD10BD0 };

/* Lustre's lov_user_md_v1. This is the layout of the last file that was given one. */
static struct Layout {
  uint32_t magic, pattern;
  uint64_t object[2];
  uint32_t unit;
  uint16_t count, first_device;
} current = {.magic = kLayoutMagic, .unit = 1 << 20, .count = 1};

/* So that the library asks statfs, whatever the folder is really on. */
int access(const char* name, int mode) {
  return strncmp(name, "/sys/dev/block/", 15) == 0 ? 0 : faccessat(AT_FDCWD, name, mode, 0);
}

int fstatfs(int fd, struct statfs* system) {
  (void)fd;
  system->f_type = kLustreMagic;
  return 0;
}

int statfs(const char* name, struct statfs* system) {
  (void)name;
  return fstatfs(-1, system);
}

static int set_layout(int fd, const struct Layout* wanted) {
  /* A file that was not created with O_LOV_DELAY_CREATE has its stripes already. */
  const int delayed = (fcntl(fd, F_GETFL) & O_ASYNC) != 0;
  if (!delayed || wanted->magic != kLayoutMagic || wanted->unit % 65536 != 0) {
    errno = delayed ? EINVAL : EEXIST;
    return -1;
  }
  current.unit = wanted->unit != 0 ? wanted->unit : 1 << 20;
  current.count = wanted->count > kDevices ? kDevices : wanted->count + (wanted->count == 0);
  return 0;
}

int ioctl(int fd, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  struct Layout* layout = va_arg(rest, struct Layout*);
  va_end(rest);
  if (request == _IOW('f', 154, long)) return set_layout(fd, layout);
  if (request != _IOW('f', 155, long)) return (int)syscall(SYS_ioctl, fd, request, layout);
  *layout = current;
  return 0;
}
