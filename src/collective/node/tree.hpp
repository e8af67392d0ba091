// How the ranks of one host meet: first those that share a cache, then those that share a NUMA
// domain, then the packages.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/non_copyable.hpp"

namespace railmpi::collective {

// The labels of the parts that hold a rank. One is negative if the rank is not bound within such a
// part.
struct Place {
  int package = -1;
  int numa = -1;
  int cache = -1;

  auto operator<=>(const Place&) const = default;
};

using Members = std::span<const int>;

// One member's view. The members stand in a row, and each node is a stretch of it.
class Tree : NonCopyable {
 public:
  enum class Order : std::uint8_t {
    // The nodes are those of a Hypercube, so a reduction has the bits that messages would give,
    // wherever the ranks are bound.
    kByRank,
    kByPlace,
  };

  struct Node {
    int first = 0;
    int count = 1;
    // A single member's is zero.
    int height = 0;
    int first_child = 0;
    int children = 0;
    // When its parent's children are folded from the left, this many merges follow its turn.
    int merges = 0;
    // The member that stands first.
    int leader = 0;
    // Its members lie in several NUMA domains.
    bool spans_domains = false;
  };

  // No node has more than `fan_in` children.
  Tree(Order, std::span<const Place> places, int own, int fan_in);

  const Node& top() const { return nodes_.front(); }
  // From this member alone up to the top.
  std::span<const Node* const> path() const { return path_; }
  std::span<const Node> children(const Node& node) const {
    return {nodes_.data() + node.first_child, static_cast<std::size_t>(node.children)};
  }
  Members members(const Node& node) const {
    return {row_.data() + node.first, static_cast<std::size_t>(node.count)};
  }
  // The highest nodes below the top that each lie within one NUMA domain, in the row's order.
  std::span<const Node* const> domains() const { return domains_; }
  // The most children that a node has.
  int width() const { return width_; }
  // Those that complete a reduction for all: the leaders of the top's children, which saves a hop,
  // or only the first of them, which moves fewer lines.
  Members finishers() const { return finishers_; }
  // The node whose leader tells this member what the finishers have found.
  const Node& followers() const { return *followers_; }

 private:
  class Builder;

  std::vector<int> row_;
  // A node's children are consecutive.
  std::vector<Node> nodes_;
  std::vector<int> leaders_;
  std::vector<const Node*> path_;
  std::vector<const Node*> domains_;
  int width_ = 0;
  Members finishers_;
  const Node* followers_ = nullptr;
};

}  // namespace railmpi::collective
