#include "railmpi/doctor/pairs.hpp"

#include <algorithm>

namespace railmpi::cli::doctor {

// In round r, two hosts meet if their numbers add up to r, modulo an odd count. The one that would
// meet itself takes the last host of an even count.
std::vector<std::vector<HostPair>> rounds_of_pairs(int hosts, bool all_pairs) {
  const int modulus = hosts % 2 == 0 ? hosts - 1 : hosts;
  const int wanted = all_pairs ? modulus : std::min(modulus, kSampledRounds);
  std::vector<std::vector<HostPair>> rounds(wanted);
  for (int i = 0; i < wanted; ++i) {
    // Rounds 0 and 1 together make a chain through every host. The others are spread out.
    const int sum = i == 0 ? 0 : 1 + static_cast<int>((i - 1L) * (modulus - 1) / (wanted - 1));
    for (int host = 0; host < modulus; ++host) {
      const int partner = (sum - host + modulus) % modulus;
      if (partner > host) rounds[i].push_back({host, partner});
      if (partner == host && modulus < hosts) rounds[i].push_back({host, modulus});
    }
  }
  return rounds;
}

}  // namespace railmpi::cli::doctor
