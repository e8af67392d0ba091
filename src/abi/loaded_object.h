// The symbols of an object that the dynamic loader has mapped. Unlike dlsym, this runs none of the
// object's code and needs no libc, so the loader's audit module uses it too.
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

// NOLINTBEGIN(modernize-*): this is C as well

// A shell's status for a program that was found, but cannot run.
enum { kCannotRun = 126 };

// Tools wrap MPI's functions, and some even PMPI_Init; stubs for serial builds have no PMPI_ names.
#define RAILMPI_SIGN_OF_MPI "PMPI_Comm_rank"

typedef struct {
  const ElfW(Dyn) * entries;
  const ElfW(Sym) * symbols;
  const char* names;
  // Either may be null.
  const uint32_t* gnu_hash;
  const uint32_t* old_hash;
} LoadedObject;

static inline LoadedObject read_loaded_object(ElfW(Addr) base, const ElfW(Dyn) * entries) {
  LoadedObject object = {entries, NULL, NULL, NULL, NULL};
  for (const ElfW(Dyn)* entry = entries; entry != NULL && entry->d_tag != DT_NULL; ++entry) {
    // The loader adds the base to these only where it can write to them.
    const ElfW(Addr) address = entry->d_un.d_ptr + (entry->d_un.d_ptr < base ? base : 0);
    if (entry->d_tag == DT_SYMTAB) object.symbols = (const ElfW(Sym)*)address;
    if (entry->d_tag == DT_STRTAB) object.names = (const char*)address;
    if (entry->d_tag == DT_GNU_HASH) object.gnu_hash = (const uint32_t*)address;
    if (entry->d_tag == DT_HASH) object.old_hash = (const uint32_t*)address;
  }
  return object;
}

static inline bool is_definition(const LoadedObject* object, uint32_t index, const char* name) {
  const char* its = object->names + object->symbols[index].st_name;
  while (*name != '\0' && *its == *name) ++its, ++name;
  return *its == *name && object->symbols[index].st_shndx != SHN_UNDEF;
}

// Null if the object has none.
static inline const ElfW(Sym) * find_definition(const LoadedObject* object, const char* name) {
  const uint32_t* table = object->gnu_hash;
  if (table == NULL) {
    for (uint32_t i = 1; object->old_hash != NULL && i < object->old_hash[1]; ++i) {
      if (is_definition(object, i, name)) return &object->symbols[i];
    }
    return NULL;
  }
  // The counts of buckets, unhashed symbols and filter words; a shift; the filter; buckets; chains.
  const uint32_t* buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / sizeof *table);
  const uint32_t* chains = buckets + table[0];
  uint32_t hash = 5381;
  for (const char* letter = name; *letter != '\0'; ++letter) hash = hash * 33 + (uint8_t)*letter;
  for (uint32_t i = table[0] != 0 ? buckets[hash % table[0]] : 0; i != 0; ++i) {
    if (is_definition(object, i, name)) return &object->symbols[i];
    if ((chains[i - table[1]] & 1) != 0) break;
  }
  return NULL;
}

static inline bool defines(const LoadedObject* object, const char* name) {
  return find_definition(object, name) != NULL;
}

static inline bool is_mpi_library(const LoadedObject* object) {
  return defines(object, RAILMPI_SIGN_OF_MPI);
}

// NOLINTEND(modernize-*)
