// An LD_AUDIT module that sends a program's MPI libraries to those in its own folder. Unlike
// LD_LIBRARY_PATH, this wins against an RPATH.
//
// Every process of a job loads it, into a namespace of its own. So it links to nothing, not even
// libc: a second libc would cost each of them time, memory and static TLS.

#define _GNU_SOURCE
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))

static const char* const kLibraries[] = {
    "libmpi_abi.so.1", "libmpi_abi.so.0", "libmpi.so.12",
    "libmpich.so.12",  "libmpicxx.so.12", "libmpichcxx.so.12",
};

// Our folder, then the name last asked for. The loader holds its lock while it uses this.
static char path[PATH_MAX + NAME_MAX];
static size_t folder_length;

// What follows `prefix` in `text`, or NULL.
static const char* after(const char* text, const char* prefix) {
  for (; *prefix != '\0'; ++text, ++prefix) {
    if (*text != *prefix) return NULL;
  }
  return text;
}

// The last part of a path that ends at `separator`, or with its string.
static const char* file_name(const char* text, char separator) {
  const char* name = text;
  for (; *text != '\0' && *text != separator; ++text) {
    if (*text == '/') name = text + 1;
  }
  return name;
}

static bool is_named(const char* name, const char* wanted, char separator) {
  const char* rest = after(name, wanted);
  return rest != NULL && (*rest == '\0' || *rest == separator);
}

static void find_folder_in(const char* modules) {
  for (const char* entry = modules; *entry != '\0';) {
    const char* name = file_name(entry, ':');
    if (is_named(name, RAILMPI_AUDIT_NAME, ':') && name - entry < PATH_MAX) {
      while (entry != name) path[folder_length++] = *entry++;
      return;
    }
    while (*entry != '\0' && *entry != ':') ++entry;
    if (*entry == ':') ++entry;
  }
}

// glibc passes a constructor the arguments of main().
__attribute__((constructor)) static void find_folder(int argc, char** argv, char** environment) {
  (void)argc;
  (void)argv;
  for (; *environment != NULL && folder_length == 0; ++environment) {
    const char* modules = after(*environment, "LD_AUDIT=");
    if (modules != NULL) find_folder_in(modules);
  }
}

// la_objsearch is the same in every version of the interface.
EXPORTED unsigned int la_version(unsigned int version) {
  return version < LAV_CURRENT ? version : LAV_CURRENT;
}

EXPORTED char* la_objsearch(const char* name, uintptr_t* cookie, unsigned int flag) {
  (void)cookie;
  if (flag != LA_SER_ORIG || folder_length == 0) return (char*)name;
  const char* wanted = file_name(name, '\0');
  for (size_t i = 0; i < sizeof kLibraries / sizeof *kLibraries; ++i) {
    if (!is_named(wanted, kLibraries[i], '\0')) continue;
    char* end = path + folder_length;
    while ((*end++ = *wanted++) != '\0') continue;
    return path;
  }
  return (char*)name;
}
