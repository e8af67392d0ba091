// A JSON value that knows its place in the document, so that a refusal can name it. It forgives
// letter case, stray spaces, and numbers that are written as text.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"

namespace railmpi::fabric {

using Json = nlohmann::json;

// It refers to the field that it came from.
class Field {
 public:
  using Names = std::span<const std::string_view>;

  static constexpr std::size_t kMaxTextSize = 1024;
  static constexpr std::size_t kMaxListSize = 65536;

  explicit Field(const Json& document) : json_(document) {}

  // "ports[1].gids"
  std::string place() const {
    if (parent_ == nullptr) return "the document";
    return key_ != nullptr ? parent_->place_of(key_)
                           : fmt::format("{}[{}]", parent_->place(), index_);
  }

  [[noreturn]] void refuse(std::string_view expected) const {
    fail("{} must be {}", place(), expected);
  }

  // Null counts as absent.
  std::optional<Field> find(const char* key) const {
    if (!json_.is_object()) refuse("an object");
    auto found = json_.find(key);
    if (found == json_.end()) {
      found = json_.begin();
      while (found != json_.end() && !is_spelling_of(found.key(), key)) ++found;
    }
    if (found == json_.end() || found->is_null()) return std::nullopt;
    return Field(*found, this, key, 0);
  }

  Field operator[](const char* key) const {
    if (std::optional<Field> field = find(key)) return *field;
    fail("{} is missing", place_of(key));
  }

  template <typename Item>
  std::vector<Item> list(Item (*read)(const Field&), std::size_t limit = kMaxListSize) const {
    if (!json_.is_array() || json_.size() > limit)
      refuse(fmt::format("a list of at most {} items", limit));
    std::vector<Item> items;
    items.reserve(json_.size());
    for (const Json& item : json_) items.push_back(read(Field(item, this, nullptr, items.size())));
    return items;
  }

  template <typename Integer>
  Integer whole(Integer most = std::numeric_limits<Integer>::max()) const {
    const std::optional<std::uint64_t> number = as_whole();
    if (!number || *number > static_cast<std::uint64_t>(most)) {
      refuse(fmt::format("a whole number from 0 to {}", most));
    }
    return static_cast<Integer>(*number);
  }

  double amount() const {
    if (json_.is_number() && json_.get<double>() >= 0) return json_.get<double>();
    if (const auto number = as_whole()) return static_cast<double>(*number);
    refuse("a number that is not negative");
  }

  bool flag() const {
    if (json_.is_boolean()) return json_.get<bool>();
    if (is_text() && is_spelling_of(text(), "true")) return true;
    if (is_text() && is_spelling_of(text(), "false")) return false;
    refuse("true or false");
  }

  bool is_text() const { return json_.is_string(); }

  std::string_view text() const {
    const auto* text = json_.get_ptr<const std::string*>();
    if (text == nullptr || text->size() > kMaxTextSize) {
      refuse(fmt::format("text of at most {} bytes", kMaxTextSize));
    }
    return trim(*text);
  }

  std::string text_or_empty(const char* key) const {
    const std::optional<Field> field = find(key);
    return field ? std::string(field->text()) : "";
  }

  // Text of any length, or a whole number.
  std::string as_text() const {
    return is_text() ? json_.get<std::string>() : std::to_string(whole<std::uint64_t>());
  }

  template <typename Enum>
  std::optional<Enum> known_choice(Names names) const {
    const auto found = std::ranges::find_if(
        names, [&](std::string_view name) { return is_spelling_of(text(), name); });
    if (found == names.end()) return std::nullopt;
    return static_cast<Enum>(found - names.begin());
  }

  template <typename Enum>
  Enum choice(Names names) const {
    if (const auto value = known_choice<Enum>(names)) return *value;
    refuse("one of " + join(std::vector<std::string>(names.begin(), names.end()), ", "));
  }

 private:
  Field(const Json& json, const Field* parent, const char* key, std::size_t index)
      : json_(json), parent_(parent), key_(key), index_(index) {}

  static bool is_spelling_of(std::string_view typed, std::string_view name) {
    const auto folded = [](char c) {
      return c == '_' || c == ' ' ? '-' : c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
    };
    return std::ranges::equal(trim(typed), name, {}, folded, folded);
  }

  std::optional<std::uint64_t> as_whole() const {
    if (json_.is_number_unsigned()) return json_.get<std::uint64_t>();
    if (is_text()) return parse_number(text(), 0, INT64_MAX);
    const double number = json_.is_number_float() ? json_.get<double>() : -1;
    if (number < 0 || number > 0x1p63 || number != std::floor(number)) return std::nullopt;
    return static_cast<std::uint64_t>(number);
  }

  std::string place_of(const char* key) const {
    return parent_ == nullptr ? key : place() + "." + key;
  }

  const Json& json_;
  const Field* parent_ = nullptr;
  const char* key_ = nullptr;  // null for an item of a list
  std::size_t index_ = 0;
};

}  // namespace railmpi::fabric
