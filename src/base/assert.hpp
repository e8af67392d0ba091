// Checks of the library's own invariants. RAILMPI_ASSERTIONS is 0 in a release, where they cost
// nothing; 1 turns on those that take constant time, and 2 the audits too, which walk a structure.
// What a peer or the program may get wrong is not an invariant: that is checked always, by fail().
#pragma once

#ifndef RAILMPI_ASSERTIONS
#define RAILMPI_ASSERTIONS 0
#endif

namespace railmpi {

[[noreturn, gnu::cold]] void assertion_failed(const char* condition, const char* file, int line);

}  // namespace railmpi

// The condition is compiled at every level, so that it cannot go stale.
#define RAILMPI_CHECK_AT(level, condition)     \
  (RAILMPI_ASSERTIONS < (level) || (condition) \
       ? void()                                \
       : ::railmpi::assertion_failed(#condition, __FILE__, __LINE__))
#define RAILMPI_ASSERT(condition) RAILMPI_CHECK_AT(1, condition)
#define RAILMPI_AUDIT(condition) RAILMPI_CHECK_AT(2, condition)
