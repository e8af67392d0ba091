// The forms that data have in files.
#pragma once

#include <functional>
#include <string_view>

#include "mpi/datatype/datatypes.hpp"

namespace railmpi::mpi::file {

// Lasts as long as the library.
class Representation : NonCopyable {
 public:
  virtual ~Representation() = default;

  // Whether the rest run functions of the program's, and let its other threads in meanwhile.
  virtual bool calls_back() const { return false; }
  // The type as a file holds it.
  virtual TypePtr stored(const TypePtr&) const = 0;
  // In these two, `stored_type` is the stored form of the data's type.
  virtual void encode(const Data&, const datatype::Type& stored_type, MutableBytes to) const = 0;
  virtual void decode(ByteView from, const datatype::Type& stored_type, Count basic_elements,
                      const Data&) const = 0;
};

// Null for those that hold the bytes of memory as they are. Throws if there is none of this name.
const Representation* find_representation(std::string_view name);

// The program's functions, which return an error code. An empty conversion copies bytes.
using Conversion =
    std::function<int(void* memory, Handle datatype, int count, void* stored, Count position)>;
using ExtentFunction = std::function<int(Handle datatype, Displacement& extent)>;

void register_representation(std::string_view name, Conversion read, Conversion write,
                             ExtentFunction);

}  // namespace railmpi::mpi::file
