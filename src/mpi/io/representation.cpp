#include "mpi/io/representation.hpp"

#include <algorithm>
#include <limits>
#include <map>

#include "base/text.hpp"
#include "datatype/pack/external32.hpp"
#include "datatype/types/stored.hpp"
#include "mpi/core/call.hpp"
#include "mpi/core/dialect.hpp"
#include "mpi/core/held_handle.hpp"
#include "mpi/datatype/sections.hpp"

namespace railmpi::mpi::file {
namespace {

using datatype::Type;

// MPI_MAX_DATAREP_STRING, less its terminator.
constexpr std::size_t kLongestName = 127;

class External32 final : public Representation {
 public:
  TypePtr stored(const TypePtr& type) const override {
    return datatype::stored_form(type, datatype::external32_size, dialect().arrays);
  }
  void encode(const Data& data, const Type& /*stored_type*/, MutableBytes to) const override {
    datatype::to_external32(*data.datatype->type, data.buffer, to.data());
  }
  void decode(ByteView from, const Type& /*stored_type*/, Count basic_elements,
              const Data& data) const override {
    const Type& type = *data.datatype->type;
    datatype::from_external32(type, from.data(), data.buffer,
                              type.size_of_basic_elements(basic_elements));
  }
};

template <typename Function, typename... Arguments>
int run_callback(const Function& function, Arguments&&... arguments) {
  const Unlocked unlocked;
  return function(std::forward<Arguments>(arguments)...);
}

class Registered final : public Representation {
 public:
  Registered(Conversion read, Conversion write, ExtentFunction extent_of)
      : read_(std::move(read)), write_(std::move(write)), extent_of_(std::move(extent_of)) {}

  bool calls_back() const override { return true; }
  TypePtr stored(const TypePtr& type) const override {
    return datatype::stored_form(
        type, [this](datatype::Predefined id) { return size_of(id); }, dialect().arrays);
  }
  void encode(const Data& data, const Type& stored_type, MutableBytes to) const override {
    if (!write_) return data.buffer.pack(0, unconverted(to, data, stored_type));
    const Count elements = *stored_type.basic_elements_in(std::ssize(to));
    as_given(data, false,
             [&](const Data& given) { convert(write_, given, stored_type, elements, to.data()); });
  }
  void decode(ByteView from, const Type& stored_type, Count basic_elements,
              const Data& data) const override {
    if (!read_) return data.buffer.unpack(0, unconverted(from, data, stored_type));
    as_given(data, true, [&](const Data& given) {
      convert(read_, given, stored_type, basic_elements, from.data());
    });
  }

 private:
  Count size_of(datatype::Predefined id) const {
    Displacement extent = 0;
    const int code = run_callback(extent_of_, named_datatype(id).handle(), extent);
    if (code != 0 || extent <= 0) {
      fail(extent == kUndefined ? ErrorClass::kValueTooLarge : ErrorClass::kConversion,
           "the program's extent function returned code {} and extent {} for {}", code, extent,
           datatype::describe(id).name);
    }
    return extent;
  }

  template <typename Span>
  static Span unconverted(Span bytes, const Data& data, const Type& stored_type) {
    if (stored_type.size() != data.datatype->type->size()) {
      fail(ErrorClass::kConversion,
           "the datatype has {} bytes in memory and {} in the file, but no conversion function",
           data.datatype->type->size(), stored_type.size());
    }
    return bytes;
  }

  // The program's function knows only the program's datatype, so it gets a copy of an array
  // section.
  template <typename Use>
  static void as_given(const Data& data, bool is_output, const Use& use) {
    Datatype* given = data.datatype->given_with_section.get();
    if (given == nullptr) return use(data);
    const Count count = *given->type->count_in(static_cast<Count>(data.buffer.size));
    const SectionCopy copy(address_of(data), data.datatype->type,
                           make_contiguous(count, given->type, datatype::Form::kLarge), is_output);
    use(Data{given->type->buffer(copy.address(), count), given});
    copy.store();
  }

  // A contiguous buffer starts at its first byte, and not at the address that the program gave.
  static void* address_of(const Data& data) {
    return datatype::displaced(
        data.buffer.base, data.buffer.contiguous() ? -data.datatype->type->true_lower_bound() : 0);
  }

  static void convert(const Conversion& function, const Data& data, const Type& stored_type,
                      Count elements, const std::byte* stored) {
    constexpr Count kMostPerCall = std::numeric_limits<int>::max();
    void* memory = address_of(data);
    const HeldHandle type(*data.datatype);
    for (Count position = 0; position < elements; position += kMostPerCall) {
      const auto count = static_cast<int>(std::min(kMostPerCall, elements - position));
      void* part = datatype::displaced(stored, stored_type.size_of_basic_elements(position));
      const int code = run_callback(function, memory, type.handle(), count, part, position);
      if (code != 0) {
        fail(ErrorClass::kConversion, "the program's conversion function returned code {}", code);
      }
    }
  }

  Conversion read_;
  Conversion write_;
  ExtentFunction extent_of_;
};

}  // namespace

struct Representations {
  Representations() {
    by_name["native"] = nullptr;
    by_name["internal"] = nullptr;
    by_name["external32"] = std::make_unique<External32>();
  }

  std::map<std::string, std::unique_ptr<Representation>, std::less<>> by_name;
};

const Representation* find_representation(std::string_view name) {
  const auto& by_name = instance->representations->by_name;
  const auto found = by_name.find(name);
  if (found == by_name.end()) {
    fail(ErrorClass::kUnsupportedDatarep, "no data representation is called {}", in_quotes(name));
  }
  return found->second.get();
}

void register_representation(std::string_view name, Conversion read, Conversion write,
                             ExtentFunction extent_of) {
  if (name.empty() || name.size() > kLongestName) {
    fail(ErrorClass::kArg, "the name {} does not have 1 to {} characters", in_quotes(name),
         kLongestName);
  }
  auto& by_name = instance->representations->by_name;
  if (by_name.contains(name)) {
    fail(ErrorClass::kDupDatarep, "the data representation {} exists already", in_quotes(name));
  }
  by_name.emplace(
      name, std::make_unique<Registered>(std::move(read), std::move(write), std::move(extent_of)));
}

}  // namespace railmpi::mpi::file
