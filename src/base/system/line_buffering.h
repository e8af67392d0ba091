// Makes C's standard output write each line as it ends, so that a rank which crashes or is killed
// loses none. A pseudo-terminal would do that too, but programs would then colour and page their
// output, and refuse to write archives. The loader's audit module, which has no libc, uses this
// too.
#pragma once

#include <stdio.h>
#include <sys/stat.h>

// NOLINTBEGIN(modernize-*): this is C as well

// The bit in the mode of a pipe that leads from a rank to its agent.
enum { kMarkOfRankOutput = S_ISVTX };

// Those of the program's own libc.
typedef struct {
  FILE* output;
  size_t (*buffer_size)(FILE*);
  size_t (*pending)(FILE*);
  void (*set_line_buffered)(FILE*);
  int (*flush)(FILE*);
} Stdio;

static inline void buffer_by_lines(const Stdio* stdio) {
  // A stream that has a buffer and nothing in it got that from `stdbuf` or from the program.
  if (stdio->buffer_size(stdio->output) != 0 && stdio->pending(stdio->output) == 0) return;
  stdio->set_line_buffered(stdio->output);
  stdio->flush(stdio->output);
}

// NOLINTEND(modernize-*)
