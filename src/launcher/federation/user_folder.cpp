#include "launcher/federation/user_folder.hpp"

#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "base/crypto.hpp"
#include "base/handles.hpp"
#include "base/text.hpp"
#include "bootstrap/hex.hpp"
#include "bootstrap/io.hpp"

namespace railmpi::launcher {
namespace {

std::string user_folder() {
  const char* home = std::getenv("HOME");
  if (home == nullptr || *home != '/') {
    const passwd* entry = getpwuid(geteuid());
    if (entry == nullptr) fail("this user has no home folder");
    home = entry->pw_dir;
  }
  return fmt::format("{}/.railmpi", home);
}

std::optional<std::string> read_private_file(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file && errno == ENOENT) return std::nullopt;
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) fail_errno("cannot read {}", in_quotes(path));
  if (status.st_uid != geteuid() || (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    fail("{} is open to other users; remove it, and a new one is made", in_quotes(path));
  }
  std::string text(kKiB, '\0');
  const ssize_t size = read(file.get(), text.data(), text.size());
  if (size < 0) fail_errno("cannot read {}", in_quotes(path));
  text.resize(static_cast<std::size_t>(size));
  return text;
}

// The file appears whole or not at all. `place` is link(), which keeps an earlier one, or rename().
void write_private_file(const std::string& path, std::string_view text,
                        int (*place)(const char*, const char*)) {
  mkdir(user_folder().c_str(), S_IRWXU);
  const std::string draft = fmt::format("{}.{:x}", path, random_number());
  const Fd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  const bool is_placed = file && bootstrap::write_all(file.get(), text_bytes(text)) &&
                         fsync(file.get()) == 0 &&
                         (place(draft.c_str(), path.c_str()) == 0 || errno == EEXIST);
  const int error = errno;
  unlink(draft.c_str());
  if (!is_placed) fail("cannot write {}: {}", in_quotes(path), errno_text(error));
}

std::string path_of_note(std::string_view service) {
  std::array<std::byte, 16> hash{};
  keyed_hash(hash, Secret(), "service name", {text_bytes(service)});
  return fmt::format("{}/service-{}", user_folder(), bootstrap::to_hex(hash));
}

}  // namespace

Secret secret_of_user(bool same_host) {
  if (same_host) return {};
  try {
    const std::string path = user_folder() + "/key";
    if (!read_private_file(path)) {
      write_private_file(path, bootstrap::to_hex(bytes_of(Secret::random())) + '\n', link);
    }
    const auto key = bootstrap::from_hex(trim(read_private_file(path).value_or("")));
    if (!key || key->size() != sizeof(Secret)) {
      fail("{} is damaged; remove it, and a new one is made", in_quotes(path));
    }
    return ByteReader(*key).get<Secret>();
  } catch (const Error& error) {
    fail(ErrorClass::kPort, "{}", std::string_view(error.what()));
  }
}

void write_service_note(std::string_view service, std::string_view note) {
  try {
    write_private_file(path_of_note(service), note, rename);
  } catch (const Error&) {
    // The name still serves the jobs of this mpiexec.
    return;
  }
}

std::optional<std::string> read_service_note(std::string_view service) {
  try {
    return read_private_file(path_of_note(service));
  } catch (const Error&) {
    return std::nullopt;
  }
}

void remove_service_note(std::string_view service, std::string_view note) {
  if (read_service_note(service) == note) unlink(path_of_note(service).c_str());
}

}  // namespace railmpi::launcher
