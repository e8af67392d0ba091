#include "base/text_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "base/handles.hpp"
#include "base/text.hpp"

namespace railmpi {
namespace {

// Windows tools save "Unicode" as UTF-16. Only comments may hold more than ASCII.
std::string narrow_utf16(std::string_view text, bool big_endian) {
  std::string result;
  for (; text.size() >= 2; text.remove_prefix(2)) {
    result += text[big_endian ? 0 : 1] == '\0' ? text[big_endian ? 1 : 0] : '?';
  }
  return result;
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  std::string result;
  std::string_view rest = text;
  for (std::size_t at = rest.find(from); at != std::string_view::npos; at = rest.find(from)) {
    result.append(rest.substr(0, at)).append(to);
    rest.remove_prefix(at + from.size());
  }
  text = result.append(rest);
}

}  // namespace

std::string plain_text(std::string_view contents) {
  const bool big_endian = contents.starts_with("\xfe\xff");
  std::string text = big_endian || contents.starts_with("\xff\xfe")
                         ? narrow_utf16(contents.substr(2), big_endian)
                         : std::string(contents);
  replace_all(text, "\xef\xbb\xbf", "");  // a byte order mark, also where files were joined
  replace_all(text, "\xc2\xa0", " ");     // a no-break space, from a web page
  replace_all(text, "\r\n", "\n");
  replace_all(text, "\r", "\n");
  return text;
}

std::string read_file(const std::string& path, std::string_view what, std::size_t most_bytes) {
  const std::string action = fmt::format("read the {} {}", what, in_quotes(path));
  const Fd file = Fd::checked(open(path.c_str(), O_RDONLY | O_CLOEXEC), action);
  std::string contents;
  std::array<char, 16 * kKiB> buffer{};
  while (const ssize_t size = read(file.get(), buffer.data(), buffer.size())) {
    if (size < 0) fail_errno("cannot {}", action);
    contents.append(buffer.data(), static_cast<std::size_t>(size));
    if (contents.size() > most_bytes) {
      fail("cannot {}: it is larger than {}", action, size_text(most_bytes));
    }
  }
  return contents;
}

}  // namespace railmpi
