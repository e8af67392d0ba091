#include "fabric/system_files.hpp"

#include <fcntl.h>
#include <linux/capability.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>

#include "base/handles.hpp"

namespace railmpi::fabric {
namespace {

namespace fs = std::filesystem;

// The start of one of the kernel's small files, without the last newline. Empty if it is
// unreadable.
std::string read_attribute(const fs::path& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text(16 * kKiB, '\0');
  text.resize(file ? std::max<ssize_t>(read(file.get(), text.data(), text.size()), 0) : 0);
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

// The number at the start of `text`, or zero.
template <typename Number, typename... Base>
Number leading_number(std::string_view text, Base... base) {
  if (text.starts_with("0x")) text.remove_prefix(2);
  Number number{};
  std::from_chars(text.data(), text.data() + text.size(), number, base...);
  return number;
}

std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  std::ranges::sort(names);
  return names;
}

Obstacle find_obstacle(const std::string& device, const fs::path& root) {
  const std::string node_type =
      read_attribute(root / "sys/class/infiniband" / device / "node_type");
  if (!node_type.empty() && !node_type.ends_with(": CA")) return Obstacle::kNotIbOrRoce;
  const fs::path verbs = root / "sys/class/infiniband_verbs";
  for (const std::string& name : names_in(verbs)) {
    if (read_attribute(verbs / name / "ibdev") != device) continue;
    // Not access(), which knows nothing of a container's list of allowed devices.
    const fs::path node_path = root / "dev/infiniband" / name;
    const Fd node(open(node_path.c_str(), O_RDWR | O_CLOEXEC));
    if (node) return Obstacle::kNoProvider;
    if (errno == ENOENT) return Obstacle::kNoDeviceNode;
    return errno == EACCES || errno == EPERM ? Obstacle::kNoPermission : Obstacle::kUnknown;
  }
  return Obstacle::kNoKernelModule;
}

// From text such as "4: ACTIVE".
PortState state_of(std::string_view text) {
  if (text.ends_with("DOWN")) return PortState::kDown;
  return text.ends_with("INIT") || text.ends_with("ARMED") ? PortState::kInit : PortState::kActive;
}

}  // namespace

std::vector<std::string> kernel_devices(const fs::path& root) {
  return names_in(root / "sys/class/infiniband");
}

std::vector<Port> inaccessible_ports(const std::string& device, const fs::path& root) {
  const Obstacle obstacle = find_obstacle(device, root);
  const fs::path folder = root / "sys/class/infiniband" / device / "ports";
  std::vector<std::string> numbers = names_in(folder);
  // Outside the first network namespace the kernel may show a device without its ports.
  if (numbers.empty()) numbers.emplace_back("1");

  std::vector<Port> ports;
  for (const std::string& number : numbers) {
    const auto attribute = [&](const char* name) { return read_attribute(folder / number / name); };
    Port& port = ports.emplace_back();
    port.device = device;
    port.number = leading_number<int>(number);
    port.link =
        attribute("link_layer") == "Ethernet" ? LinkLayer::kEthernet : LinkLayer::kInfiniband;
    port.state = state_of(attribute("state"));
    port.gbps = leading_number<double>(attribute("rate"));
    port.lid = leading_number<std::uint16_t>(attribute("lid"), 16);
    port.sm_lid = leading_number<std::uint16_t>(attribute("sm_lid"), 16);
    port.obstacle = obstacle;
  }
  return ports;
}

std::string network_stack_id(const fs::path& root) {
  const std::string boot = read_attribute(root / "proc/sys/kernel/random/boot_id");
  std::error_code error;
  const fs::path space = fs::read_symlink(root / "proc/thread-self/ns/net", error);
  return boot.empty() || error ? "" : boot + " " + space.string();
}

bool may_lock_without_limit(const fs::path& root) {
  // The capability counts only in the first user namespace, which maps every user to itself.
  const std::string users = read_attribute(root / "proc/self/uid_map");
  if (!users.empty() && !users.ends_with(" 4294967295")) return false;
  constexpr std::string_view kLabel = "\nCapEff:\t";
  const std::string status = read_attribute(root / "proc/self/status");
  const std::size_t place = status.find(kLabel);
  if (place == std::string::npos) return false;
  const auto held =
      leading_number<std::uint64_t>(std::string_view(status).substr(place + kLabel.size()), 16);
  return (held >> CAP_IPC_LOCK & 1) != 0;
}

}  // namespace railmpi::fabric
