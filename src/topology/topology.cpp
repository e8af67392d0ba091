#include "topology/topology.hpp"

#include <algorithm>
#include <set>

namespace railmpi {

CpuPlaces HostTopology::places_of(std::span<const int> ascending_ids) const {
  const auto place = [&](std::string_view kind, int Cpu::*label) {
    std::set<int> labels;
    for (const Cpu& cpu : cpus) {
      if (std::ranges::binary_search(ascending_ids, cpu.id)) labels.insert(cpu.*label);
    }
    if (labels.empty() || *labels.begin() < 0) return CpuPlace{kind};
    return CpuPlace{kind, true, labels.size() == 1 ? std::optional(*labels.begin()) : std::nullopt};
  };
  return {CpuPlace{"Machine", true, 0},     place("Package", &Cpu::package),
          place("NUMANode", &Cpu::numa),    place("L3Cache", &Cpu::l3_cache),
          place("L2Cache", &Cpu::l2_cache), place("L1Cache", &Cpu::l1_cache),
          place("Core", &Cpu::core),        place("PU", &Cpu::id)};
}

Bytes HostTopology::pack() const {
  return ByteWriter().put_raw(std::as_bytes(std::span(cpus))).take();
}

HostTopology HostTopology::unpack(ByteView packed) {
  HostTopology topology;
  for (ByteReader reader(packed); !reader.rest().empty();) {
    topology.cpus.push_back(reader.get<Cpu>());
  }
  return topology;
}

}  // namespace railmpi
