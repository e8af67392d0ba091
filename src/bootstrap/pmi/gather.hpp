// Brings a value from every rank to rank 0, through a tree, so that no rank reads many.
#pragma once

#include <functional>
#include <span>

#include "bootstrap/pmi/pmi.hpp"

namespace railmpi::bootstrap {

// Makes one value of those of neighbouring runs of ranks, which it gets in their order.
using Merge = std::function<Bytes(std::span<const Bytes>)>;

// Every rank calls this, and only rank 0's `fan_in` and result count. Each level of the tree costs
// a fence, and a rank reads at most `fan_in` values in each.
Bytes gather(Pmi& pmi, std::string_view key, Bytes own, int fan_in, const Merge& merge);

}  // namespace railmpi::bootstrap
