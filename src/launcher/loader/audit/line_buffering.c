// Any program that writes straight to an agent does so line by line, whether or not it uses MPI.

#define _GNU_SOURCE
#include "base/system/line_buffering.h"

#include <link.h>

#include "abi/loaded_object.h"
#include "launcher/loader/audit/bare.h"

static bool writes_to_an_agent(void) {
  struct stat output;
  output.st_mode = 0;
  system_call(SYS_fstat, STDOUT_FILENO, (long)&output, 0, 0);
  return S_ISFIFO(output.st_mode) && (output.st_mode & kMarkOfRankOutput) != 0;
}

// Zero if no library defines it.
static ElfW(Addr) address_in(const struct link_map* program, const char* name) {
  for (const struct link_map* map = program; map != NULL; map = map->l_next) {
    const LoadedObject object = read_loaded_object(map->l_addr, map->l_ld);
    const ElfW(Sym)* symbol = find_definition(&object, name);
    if (symbol != NULL) return map->l_addr + symbol->st_value;
  }
  return 0;
}

// Called just before main(), when libc is ready. The cookie is the program's link map.
__attribute__((visibility("default"))) void la_preinit(uintptr_t* cookie) {
  if (!writes_to_an_agent()) return;
  const struct link_map* program = (const struct link_map*)*cookie;
  const Stdio stdio = {(FILE*)address_in(program, "_IO_2_1_stdout_"),
                       (size_t(*)(FILE*))address_in(program, "__fbufsize"),
                       (size_t(*)(FILE*))address_in(program, "__fpending"),
                       (void (*)(FILE*))address_in(program, "setlinebuf"),
                       (int (*)(FILE*))address_in(program, "fflush")};
  if (stdio.output != NULL) buffer_by_lines(&stdio);
}
