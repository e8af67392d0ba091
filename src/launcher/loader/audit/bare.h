// The little of libc that the audit module needs.
#pragma once

#include <fcntl.h>
#include <linux/limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

// Negative on failure.
static inline long system_call(long number, long a, long b, long c, long d) {
#ifdef __x86_64__
  register long fourth __asm__("r10") = d;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c), "r"(fourth)
                   : "rcx", "r11", "memory");
  return number;
#elif defined(__aarch64__)
  register long which __asm__("x8") = number;
  register long first __asm__("x0") = a;
  register long second __asm__("x1") = b;
  register long third __asm__("x2") = c;
  register long fourth __asm__("x3") = d;
  __asm__ volatile("svc 0"
                   : "+r"(first)
                   : "r"(which), "r"(second), "r"(third), "r"(fourth)
                   : "memory");
  return first;
#else
  return syscall(number, a, b, c, d);
#endif
}

// What follows `prefix` in `text`, or NULL.
static inline const char* after(const char* text, const char* prefix) {
  for (; *prefix != '\0'; ++text, ++prefix) {
    if (*text != *prefix) return NULL;
  }
  return text;
}

// The last part of a path that ends at `separator`, or with its string.
static inline const char* file_name(const char* text, char separator) {
  const char* name = text;
  for (; *text != '\0' && *text != separator; ++text) {
    if (*text == '/') name = text + 1;
  }
  return name;
}

static inline bool is_named(const char* name, const char* wanted, char separator) {
  const char* rest = after(name, wanted);
  return rest != NULL && (*rest == '\0' || *rest == separator);
}

// Copies as much as fits before `limit`, ends it, and returns that end.
static inline char* append(char* end, const char* limit, const char* text) {
  while (*text != '\0' && end + 1 < limit) *end++ = *text++;
  *end = '\0';
  return end;
}
