#include "base/text_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/handles.hpp"
#include "base/text.hpp"

// These are libc's. In conda's and Spack's builds, <iconv.h> is that of GNU libiconv, which renames
// them and would bring its library into every program.
extern "C" {
void* iconv_open(const char* to, const char* from);
std::size_t iconv(void*, char** in, std::size_t* unread, char** out, std::size_t* room);
int iconv_close(void*);
}

namespace railmpi {
namespace {

// glibc takes the byte order from the mark at the start.
std::string from_utf16(std::string utf16, std::string_view action) {
  void* opened = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(opened) == -1) fail_errno("cannot {} as UTF-16", action);
  const Owned<void, iconv_close> converter(opened);
  std::string utf8(2 * utf16.size(), '\0');
  char* in = utf16.data();
  char* out = utf8.data();
  std::size_t unread = utf16.size();
  std::size_t room = utf8.size();
  iconv(converter.get(), &in, &unread, &out, &room);
  if (unread != 0) {
    fail("cannot {}: it starts as UTF-16, but is not at byte {}", action, utf16.size() - unread);
  }
  utf8.resize(utf8.size() - room);
  return utf8;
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

std::string read_text_file(const std::string& path, std::string_view what, std::size_t most_bytes) {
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
  // Windows saves "Unicode" as UTF-16, and so does PowerShell's `>`.
  if (contents.starts_with("\xff\xfe") || contents.starts_with("\xfe\xff")) {
    contents = from_utf16(std::move(contents), action);
  }
  replace_all(contents, "\ufeff", "");
  replace_all(contents, "\u00a0", " ");
  replace_all(contents, "\r\n", "\n");
  replace_all(contents, "\r", "\n");
  return contents;
}

void for_each_line(std::string_view text, std::string_view file_name,
                   const std::function<void(std::string_view, int)>& read) {
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view whole = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(whole.size() + 1, text.size()));
    const std::string_view line = trim(whole);
    if (line.empty() || line.starts_with('#')) continue;
    try {
      if (line.find('\0') != std::string_view::npos) fail("this is not text");
      read(line, number);
    } catch (const Error& error) {
      fail(ErrorClass::kArg, "{}:{}: {}", printable(file_name), number, error.what());
    }
  }
}

}  // namespace railmpi
