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

// A library that only passes calls on has that sign too, and looks up the real functions with
// dlsym. So do MPIs, for their plug-ins, but those of the two large families have one of these
// inside.
#define RAILMPI_INSIDES_OF_MPI "MPIR_Err_create_code", "ompi_mpi_init"

#define RAILMPI_STEMS_OF_MPI "libmpi.so.", "libmpich.so.", "libmpi_abi.so."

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

static inline bool has_name(const LoadedObject* object, uint32_t index, const char* name) {
  const char* its = object->names + object->symbols[index].st_name;
  while (*name != '\0' && *its == *name) ++its, ++name;
  return *its == *name;
}

static inline bool is_definition(const LoadedObject* object, uint32_t index, const char* name) {
  return has_name(object, index, name) && object->symbols[index].st_shndx != SHN_UNDEF;
}

// Either table's second word counts the symbols that may be undefined.
static inline uint32_t end_of_imports(const LoadedObject* object) {
  const uint32_t* table = object->gnu_hash != NULL ? object->gnu_hash : object->old_hash;
  return table != NULL ? table[1] : 0;
}

static inline bool has_import(const LoadedObject* object, const char* name) {
  for (uint32_t i = 1; i < end_of_imports(object); ++i) {
    if (object->symbols[i].st_shndx == SHN_UNDEF && has_name(object, i, name)) return true;
  }
  return false;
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

static inline bool needs_an_mpi(const LoadedObject* object) {
  static const char* const kStems[] = {RAILMPI_STEMS_OF_MPI};
  for (const ElfW(Dyn)* entry = object->entries; entry->d_tag != DT_NULL; ++entry) {
    for (size_t i = 0; entry->d_tag == DT_NEEDED && i < sizeof kStems / sizeof *kStems; ++i) {
      const char *its = object->names + entry->d_un.d_val, *stem = kStems[i];
      while (*stem != '\0' && *its == *stem) ++its, ++stem;
      if (*stem == '\0') return true;
    }
  }
  return false;
}

// As MPItrampoline, translators between ABIs and some profilers do.
static inline bool passes_calls_on(const LoadedObject* object) {
  // Linked statically, it shares an object with code that may do anything.
  if (defines(object, "mpitrampoline_version")) return true;
  // The last is RailMPI's.
  static const char* const kInsides[] = {RAILMPI_INSIDES_OF_MPI, "PMPIX_Box_create"};
  for (size_t i = 0; i < sizeof kInsides / sizeof *kInsides; ++i) {
    if (defines(object, kInsides[i])) return false;
  }
  if (needs_an_mpi(object)) return true;
  if (!has_import(object, "dlsym") && !has_import(object, "dlvsym")) return false;
  // An MPI of any other family must reach its peers or its launcher.
  static const char* const kWaysOut[] = {"socket", "PMI_Init", "PMI2_Init", "PMIx_Init"};
  for (size_t i = 0; i < sizeof kWaysOut / sizeof *kWaysOut; ++i) {
    if (has_import(object, kWaysOut[i])) return false;
  }
  return true;
}

static inline bool is_mpi_library(const LoadedObject* object) {
  return defines(object, RAILMPI_SIGN_OF_MPI) && !passes_calls_on(object);
}

// NOLINTEND(modernize-*)
