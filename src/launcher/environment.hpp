#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace railmpi::launcher {

class Environment {
 public:
  static Environment of_this_process();

  void set(std::string_view name, std::string_view value);
  // Each is NAME=VALUE.
  void set_all(std::span<const std::string> assignments);
  std::string_view get(const std::string& name, std::string_view otherwise = {}) const;
  std::string_view search_path() const { return get("PATH", "/usr/local/bin:/usr/bin:/bin"); }

  // `names` has spaces between them, and one that ends in '*' stands for all that begin so.
  void remove(std::string_view names);
  // Drops what describes this host or this login, and would be wrong on another.
  void remove_host_variables();
  // Whether it was a batch system that wrote CUDA_VISIBLE_DEVICES and its kin, for this host alone.
  bool has_scheduled_gpus() const;
  void remove_gpu_lists();

  std::vector<std::string> assignments() const;

 private:
  void assign(std::string_view assignment);

  std::map<std::string, std::string> values_;
};

}  // namespace railmpi::launcher
