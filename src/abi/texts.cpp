#include "abi/texts.hpp"

#include <cstring>

#include "abi/values.hpp"
#include "base/text.hpp"

namespace railmpi::abi {
namespace {

std::string_view limited(ErrorClass error_class, const char* name, const char* value,
                         std::size_t room) {
  if (value == nullptr) fail(error_class, "{} is a null pointer", name);
  const std::string_view start(value, strnlen(value, room));
  if (start.size() == room) {
    fail(error_class, "{} {} is longer than {} characters", name, in_quotes(start), room - 1);
  }
  return start;
}

}  // namespace

std::string_view text(const char* name, const char* value) {
  return {value, strnlen(pointer(value, name), MPI_MAX_OBJECT_NAME - 1)};
}

std::string_view info_key(const char* name, const char* value) {
  const std::string_view key = limited(ErrorClass::kInfoKey, name, value, MPI_MAX_INFO_KEY);
  if (key.empty()) fail(ErrorClass::kInfoKey, "{} is empty", name);
  return key;
}

std::string_view info_value(const char* name, const char* value) {
  return limited(ErrorClass::kInfoValue, name, value, MPI_MAX_INFO_VAL + 1);
}

std::string_view error_text(const char* name, const char* value) {
  return limited(ErrorClass::kArg, name, value, MPI_MAX_ERROR_STRING);
}

void store_text(char* target, std::string_view value, std::size_t room, int* length) {
  const std::size_t size = value.copy(target, room - 1);
  target[size] = '\0';
  if (length != nullptr) *length = static_cast<int>(size);
}

void store_sized_text(char* target, std::string_view value, int* room) {
  if (not_negative(ErrorClass::kArg, "buflen", *room) > 0) {
    store_text(pointer(target, "value"), value, *room);
  }
  *room = static_cast<int>(value.size()) + 1;
}

}  // namespace railmpi::abi
