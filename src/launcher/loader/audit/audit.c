// An LD_AUDIT module that sends a program's MPI libraries to those in its own folder. Unlike
// LD_LIBRARY_PATH, this wins against an RPATH. It also stops a program that would run on another
// MPI, or that needs a symbol which ours lack.
//
// Every process of a job loads it, into a namespace of its own. So it links to nothing, not even
// libc: a second libc would cost each of them time, memory and static TLS.

#define _GNU_SOURCE
#include <limits.h>
#include <link.h>

#include "abi/loaded_object.h"
#include "launcher/loader/audit/bare.h"
#include "launcher/loader/audit/foreign_tools.h"
#include "launcher/loader/audit/stand_ins.h"
#include "launcher/loader/audit/static_tls.h"

#define EXPORTED __attribute__((visibility("default")))
#define LENGTH(array) (sizeof(array) / sizeof *(array))

enum { kMostLinks = 8, kMostSymbolsShown = 8 };

// The loader holds its lock while it calls us.
// Our folder, then the name last asked for.
static char path[PATH_MAX + NAME_MAX];
static size_t folder_length;
static bool last_search_redirected;
static const struct link_map* program;
static bool program_checked;

static char message[2 * PATH_MAX];
static char* message_end = message;

static void say(const char* text) {
  message_end = append(message_end, message + sizeof message, text);
}

static void stop(void) {
  *message_end++ = '\n';
  system_call(SYS_write, STDERR_FILENO, (long)message, message_end - message, 0);
  system_call(SYS_exit_group, kCannotRun, 0, 0, 0);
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
  remember_start(argv, environment);
  for (; *environment != NULL && folder_length == 0; ++environment) {
    const char* modules = after(*environment, "LD_AUDIT=");
    if (modules != NULL) find_folder_in(modules);
  }
}

// Our library for one of that name, or NULL. The name may go on, as libmpi.so.40.30.4 does.
static const char* stand_in_for(const char* name) {
  for (size_t i = 0; i < LENGTH(kStandIns); ++i) {
    if (!is_named(file_name(name, '\0'), kStandIns[i].wanted, '.')) continue;
    return kStandIns[i].ours != NULL ? kStandIns[i].ours : kStandIns[i].wanted;
  }
  return NULL;
}

// A name such as libmpi.so, which interpreters load, tells its ABI only by where it leads.
static const char* stand_in_behind(const char* link) {
  static char current[PATH_MAX], target[PATH_MAX];
  append(current, current + PATH_MAX, link);
  for (int i = 0; i < kMostLinks; ++i) {
    const long size =
        system_call(SYS_readlinkat, AT_FDCWD, (long)current, (long)target, PATH_MAX - 1);
    if (size <= 0) break;
    target[size] = '\0';
    if (stand_in_for(target) != NULL) return stand_in_for(target);
    append(*target == '/' ? current : (char*)file_name(current, '\0'), current + PATH_MAX, target);
  }
  return NULL;
}

static LoadedObject contents(const struct link_map* map) {
  return read_loaded_object(map->l_addr, map->l_ld);
}

static bool looks_like_foreign_tool(void) {
  const LoadedObject object = contents(program);
  if (has_import(&object, "MPI_Init") || has_import(&object, "MPI_Init_thread")) return false;
  for (size_t i = 0; i < LENGTH(kCallsOfForeignTools); ++i) {
    if (has_import(&object, kCallsOfForeignTools[i])) return true;
  }
  static char file[PATH_MAX];
  const long size =
      system_call(SYS_readlinkat, AT_FDCWD, (long)"/proc/self/exe", (long)file, PATH_MAX - 1);
  file[size > 0 ? size : 0] = '\0';
  for (size_t i = 0; i < LENGTH(kForeignTools); ++i) {
    if (is_named(file_name(file, '\0'), kForeignTools[i], '.')) return true;
  }
  return false;
}

// It takes some time, so it is asked once, and only of a process that wants an MPI.
static bool is_foreign_tool(void) {
  static bool asked, answer;
  if (!asked && program != NULL) {
    asked = true;
    answer = looks_like_foreign_tool();
  }
  return answer;
}

// The name of the MPI that the process has already, or NULL.
static const char* loaded_mpi(void) {
  for (const struct link_map* map = program; map != NULL; map = map->l_next) {
    const LoadedObject object = contents(map);
    if (is_mpi_library(&object)) return stand_in_for(map->l_name);
  }
  return NULL;
}

static bool is_beside_a_module(const char* file) {
  static char module[PATH_MAX];
  append(module, module + PATH_MAX, file);
  append((char*)file_name(module, '\0'), module + PATH_MAX, RAILMPI_AUDIT_NAME);
  return system_call(SYS_faccessat, AT_FDCWD, (long)module, F_OK, 0) == 0;
}

// Programs open libmpi.so to make their own MPI's symbols global, or to see which MPI there is.
// Ours is a script for the linker, and all who look that way know MPICH's ABI.
static const char* stand_in_for_plain_name(const char* name) {
  const bool has_folder = file_name(name, '\0') != name;
  if (has_folder && !is_beside_a_module(name)) return NULL;
  const char* loaded = loaded_mpi();
  return loaded == NULL && has_folder ? "libmpi.so.12" : loaded;
}

static const char* title(const struct link_map* map) {
  return *map->l_name != '\0' ? map->l_name : "the program";
}

static bool needs_one_of_ours(const LoadedObject* object) {
  for (const ElfW(Dyn)* entry = object->entries; entry != NULL && entry->d_tag != DT_NULL;
       ++entry) {
    if (entry->d_tag == DT_NEEDED && stand_in_for(object->names + entry->d_un.d_val)) return true;
  }
  return false;
}

static bool is_missing_from_mpi(const char* symbol) {
  static const char* const kPrefixes[] = {"MPI",   "PMPI",   "mpi_",    "mpix_",
                                          "pmpi_", "OMPI_",  "ompi_",   "opal_",
                                          "orte_", "__mpi_", "_ZN3MPI", "_ZNK3MPI"};
  size_t prefix = 0;
  while (prefix < LENGTH(kPrefixes) && after(symbol, kPrefixes[prefix]) == NULL) ++prefix;
  if (prefix == LENGTH(kPrefixes)) return false;
  for (const struct link_map* map = program; map != NULL; map = map->l_next) {
    const LoadedObject object = contents(map);
    if (defines(&object, symbol)) return false;
  }
  return true;
}

// The loader would notice a missing function only at its first call, which may be hours away.
static void check_imports(const struct link_map* map) {
  const LoadedObject object = contents(map);
  if (!needs_one_of_ours(&object) || is_foreign_tool()) return;
  int missing = 0;
  for (uint32_t i = 1; i < end_of_imports(&object); ++i) {
    const ElfW(Sym)* symbol = &object.symbols[i];
    if (symbol->st_shndx != SHN_UNDEF || ELF64_ST_BIND(symbol->st_info) == STB_WEAK) continue;
    if (!is_missing_from_mpi(object.names + symbol->st_name)) continue;
    if (missing++ == 0) {
      say("railmpi: ");
      say(title(map));
      say(" needs what RailMPI lacks:");
    }
    if (missing > kMostSymbolsShown) continue;
    say(" ");
    say(object.names + symbol->st_name);
  }
  if (missing > kMostSymbolsShown) say(" and more");
  if (missing != 0) stop();
}

// The functions below are the same in every version of the interface.
EXPORTED unsigned int la_version(unsigned int version) {
  return version < LAV_CURRENT ? version : LAV_CURRENT;
}

// Called with the name that was asked for, then with each path that is tried.
EXPORTED char* la_objsearch(const char* name, uintptr_t* cookie, unsigned int flag) {
  (void)cookie;
  const char* ours = flag == LA_SER_ORIG ? stand_in_for(name) : NULL;
  const char* file = file_name(name, '\0');
  if (is_named(file, "libmpi.so", '\0')) ours = stand_in_for_plain_name(name);
  if (ours == NULL && file != name && after(file, "libmpi") != NULL) ours = stand_in_behind(name);
  last_search_redirected = ours != NULL && folder_length != 0 && !is_foreign_tool();
  if (!last_search_redirected) return (char*)name;
  append(path + folder_length, path + sizeof path, ours);
  return path;
}

EXPORTED unsigned int la_objopen(struct link_map* map, Lmid_t space, uintptr_t* cookie) {
  (void)cookie;
  if (program == NULL && space == LM_ID_BASE) program = map;
  const LoadedObject object = contents(map);
  if (!last_search_redirected && is_mpi_library(&object) && !is_foreign_tool()) {
    say("railmpi: ");
    say(title(map));
    say(" holds another MPI, which RailMPI cannot stand in for; it has " RAILMPI_ABIS);
    stop();
  }
  if (space == LM_ID_BASE && !program_checked) make_room_for_tls(program, map);
  return 0;
}

// What is loaded later is left to the loader, whose refusal the program can handle.
EXPORTED void la_activity(uintptr_t* cookie, unsigned int flag) {
  (void)cookie;
  if (flag != LA_ACT_CONSISTENT || program == NULL || program_checked) return;
  program_checked = true;
  for (const struct link_map* map = program; map != NULL; map = map->l_next) check_imports(map);
}
