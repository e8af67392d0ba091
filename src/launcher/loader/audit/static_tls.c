#define _GNU_SOURCE
#include "launcher/loader/audit/static_tls.h"

#include <limits.h>

#include "abi/loaded_object.h"
#include "launcher/loader/audit/bare.h"

// glibc ignores a tunable that it does not know, and obeys the last of those that are repeated.
#define OURS ":railmpi.restart=1:"
#define TUNABLES "GLIBC_TUNABLES="

// glibc's own surplus, which is left for what is loaded later.
enum { kDefaultSurplus = 512, kMostImports = 64 };

static char** start_arguments;
static char** start_environment;
static const char* tunables = "";
static size_t surplus = kDefaultSurplus;
static bool may_restart;

// The size of the data that must be static, and the variables of libraries yet to come that are.
static size_t static_size;
static const char* imports[kMostImports];
static size_t import_count;

static void read_tunables(char* text) {
  tunables = text;
  for (char* rest = text; *rest != '\0'; ++rest) {
    const char* digit = after(rest, RAILMPI_TLS_TUNABLE);
    if (digit == NULL) continue;
    for (surplus = 0; *digit >= '0' && *digit <= '9'; ++digit)
      surplus = surplus * 10 + *digit - '0';
  }
  while (*text != '\0' && after(text, OURS) == NULL) ++text;
  *text = '\0';
}

void remember_start(char** arguments, char** environment) {
  start_arguments = arguments;
  start_environment = environment;
  // A new start would leave Valgrind behind.
  bool in_valgrind = false;
  for (; *environment != NULL; ++environment) {
    if (after(*environment, TUNABLES) != NULL) read_tunables(*environment + sizeof TUNABLES - 1);
    for (const char* rest = after(*environment, "LD_PRELOAD="); rest != NULL && *rest != '\0';
         ++rest) {
      if (after(rest, "/vgpreload_") != NULL) in_valgrind = true;
    }
  }
  // A loader that was run as a program has no base, and has dropped its own arguments.
  for (const ElfW(auxv_t)* entry = (void*)(environment + 1); entry->a_type != AT_NULL; ++entry) {
    if (entry->a_type == AT_BASE) may_restart = entry->a_un.a_val != 0 && !in_valgrind;
  }
}

// Nothing public leads from a link map to its segments in memory.
static size_t tls_size(const struct link_map* library) {
  const long file =
      system_call(SYS_openat, AT_FDCWD, (long)library->l_name, O_RDONLY | O_CLOEXEC, 0);
  if (file < 0) return 0;
  static ElfW(Ehdr) header;
  static ElfW(Phdr) segments[64];
  long read = system_call(SYS_pread64, file, (long)&header, sizeof header, 0);
  if (read > 0)
    read = system_call(SYS_pread64, file, (long)segments, sizeof segments, header.e_phoff);
  system_call(SYS_close, file, 0, 0, 0);
  for (long i = 0; i < header.e_phnum && i < read / (long)sizeof *segments; ++i) {
    if (segments[i].p_type == PT_TLS) return segments[i].p_memsz + segments[i].p_align;
  }
  return 0;
}

// Only the linkers for x86-64 always say so.
static bool uses_static_model(const struct link_map* library) {
#ifdef __x86_64__
  for (const ElfW(Dyn)* entry = library->l_ld; entry != NULL && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_FLAGS) return (entry->d_un.d_val & DF_STATIC_TLS) != 0;
  }
  return false;
#else
  return library != NULL;
#endif
}

static bool has_variable(const struct link_map* map, const char* name) {
  const LoadedObject object = read_loaded_object(map->l_addr, map->l_ld);
  return defines(&object, name);
}

// A variable that such code imports must be static too. Some libraries are counted twice.
static void note_imports(const struct link_map* program, const struct link_map* user) {
  const LoadedObject object = read_loaded_object(user->l_addr, user->l_ld);
  const uint32_t* table = object.gnu_hash != NULL ? object.gnu_hash : object.old_hash;
  for (uint32_t i = 1; table != NULL && i < table[1]; ++i) {
    const ElfW(Sym)* symbol = &object.symbols[i];
    if (symbol->st_shndx != SHN_UNDEF || ELF64_ST_TYPE(symbol->st_info) != STT_TLS) continue;
    const char* name = object.names + symbol->st_name;
    const struct link_map* owner = program;
    while (owner != NULL && !has_variable(owner, name)) owner = owner->l_next;
    if (owner != NULL) {
      if (!uses_static_model(owner)) static_size += tls_size(owner);
    } else if (import_count++ < kMostImports) {
      imports[import_count - 1] = name;
    }
  }
}

static bool is_imported_from(const struct link_map* library) {
  if (import_count > kMostImports) return true;
  for (size_t i = 0; i < import_count; ++i) {
    if (has_variable(library, imports[i])) return true;
  }
  return false;
}

static char* append_number(char* end, size_t number) {
  if (number >= 10) end = append_number(end, number / 10);
  *end++ = (char)('0' + number % 10);
  *end = '\0';
  return end;
}

// If it returns, the loader will say what is wrong.
static void restart_with(size_t new_surplus) {
  static char setting[PATH_MAX], executable[PATH_MAX];
  const char* limit = setting + sizeof setting - sizeof "18446744073709551615";
  char* end = append(append(setting, limit, TUNABLES), limit, tunables);
  end = append(end, limit, OURS RAILMPI_TLS_TUNABLE);
  if (end + 1 == limit) return;
  append_number(end, new_surplus);

  size_t count = 0;
  while (start_environment[count] != NULL) ++count;
  char* environment[count + 2];
  char** next = environment;
  for (size_t i = 0; i < count; ++i) {
    if (after(start_environment[i], TUNABLES) == NULL) *next++ = start_environment[i];
  }
  *next++ = setting;
  *next = NULL;
  // By its own name, since that becomes the name of the process.
  system_call(SYS_readlinkat, AT_FDCWD, (long)"/proc/self/exe", (long)executable, PATH_MAX - 1);
  system_call(SYS_execve, (long)executable, (long)start_arguments, (long)environment, 0);
}

void make_room_for_tls(const struct link_map* program, const struct link_map* library) {
  if (!may_restart) return;
  const bool is_static = library == program || uses_static_model(library);
  if (library != program && (is_static || is_imported_from(library))) {
    static_size += tls_size(library);
  }
  if (is_static) note_imports(program, library);
  if (static_size + kDefaultSurplus <= surplus) return;
  // Without a module all of it is static, so the threads' stacks pay no more than they then do.
  size_t whole = 0;
  for (const struct link_map* map = program; map != NULL; map = map->l_next) whole += tls_size(map);
  if (whole + kDefaultSurplus > surplus) restart_with(whole + kUsualTlsSurplus);
  static_size = whole;
}
