// With any audit module, glibc sizes the static TLS of a process before it has seen the program's
// libraries, and refuses those that do not fit in the surplus (glibc bug 31991). No code of the
// program's has run when the loader maps them, so the module can start it again with more.
#pragma once

#include <link.h>

#define RAILMPI_TLS_TUNABLE "glibc.rtld.optional_static_tls="

enum { kUsualTlsSurplus = 4096 };

#pragma GCC visibility push(hidden)

// Takes the arguments of main(). If this is the second start, it puts the environment back, so that
// the threads of the program's children do not pay too.
void remember_start(char** arguments, char** environment);

// For each library that the program starts with. It does not return if there is too little room.
void make_room_for_tls(const struct link_map* program, const struct link_map* library);

#pragma GCC visibility pop
