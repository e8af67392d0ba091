#include "collective/node/tree.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "collective/hypercube.hpp"

namespace railmpi::collective {
namespace {

// The widest boundary that lies between some members.
enum class Boundary : std::uint8_t { kNone, kCache, kNuma, kPackage };

Boundary between(const Place& one, const Place& other) {
  if (one.package != other.package) return Boundary::kPackage;
  if (one.numa != other.numa) return Boundary::kNuma;
  return one.cache != other.cache ? Boundary::kCache : Boundary::kNone;
}

// An exchange among k domains moves k (k - 1) lines between them, and a gather and a release move
// 2 (k - 1). Up to this many, that is within a factor of two.
constexpr int kMostExchangingDomains = 4;

}  // namespace

// It starts from a binary tree, and leaves out the nodes that mark no boundary.
class Tree::Builder {
 public:
  using Nodes = std::vector<Node>;

  Builder(Order order, std::span<const Place> places, Members row, int fan_in)
      : order_(order), places_(places), row_(row), fan_in_(fan_in) {}

  Boundary widest_in(const Node& node) const {
    Boundary widest = Boundary::kNone;
    for (int at = node.first + 1; at < node.first + node.count; ++at)
      widest = std::max(widest, before(at));
    return widest;
  }

  Nodes children_of(const Node& node) const {
    const Nodes whole{{.first = node.first, .count = node.count}};
    return divided(whole, std::ssize(row_) <= fan_in_ ? Boundary::kNone : widest_in(node));
  }

 private:
  Boundary before(int position) const {
    return between(places_[row_[position - 1]], places_[row_[position]]);
  }

  // Where the right half starts.
  int middle_of(const Node& node) const {
    const int end = node.first + node.count;
    if (order_ == Order::kByRank)
      return Hypercube(static_cast<int>(row_.size())).middle_of(node.first, end);
    const auto merit = [&](int at) {
      return std::pair(before(at), -std::abs(2 * at - node.first - end));
    };
    int best = node.first + 1;
    for (int at = best + 1; at < end; ++at) best = merit(at) > merit(best) ? at : best;
    return best;
  }

  // Halves the parts that span `boundary`, again and again while the fan-in allows.
  Nodes divided(Nodes parts, Boundary boundary) const {
    for (;;) {
      Nodes finer;
      for (const Node& part : parts) {
        if (part.count == 1 || widest_in(part) < boundary) {
          finer.push_back(part);
          continue;
        }
        const int left = middle_of(part) - part.first;
        finer.push_back({.first = part.first, .count = left});
        finer.push_back(
            {.first = part.first + left, .count = part.count - left, .merges = part.merges + 1});
      }
      if (finer.size() == parts.size() || std::ssize(finer) > fan_in_) return parts;
      parts = std::move(finer);
    }
  }

  Order order_;
  std::span<const Place> places_;
  Members row_;
  int fan_in_;
};

Tree::Tree(Order order, std::span<const Place> places, int own, int fan_in) : row_(places.size()) {
  std::iota(row_.begin(), row_.end(), 0);
  if (order == Order::kByPlace)
    std::ranges::stable_sort(row_, {}, [&](int member) { return places[member]; });

  const Builder builder(order, places, row_, fan_in);
  nodes_.push_back({.count = static_cast<int>(row_.size())});
  for (std::size_t index = 0; index < nodes_.size(); ++index) {
    leaders_.push_back(nodes_[index].leader = row_[nodes_[index].first]);
    if (nodes_[index].count == 1) continue;
    nodes_[index].spans_domains = builder.widest_in(nodes_[index]) >= Boundary::kNuma;
    const Builder::Nodes below = builder.children_of(nodes_[index]);
    nodes_[index].first_child = static_cast<int>(nodes_.size());
    nodes_[index].children = static_cast<int>(below.size());
    nodes_.insert(nodes_.end(), below.begin(), below.end());
  }

  const auto position = std::ranges::find(row_, own) - row_.begin();
  for (std::size_t index = nodes_.size(); index-- != 0;) {
    Node& node = nodes_[index];
    for (const Node& child : children(node)) {
      node.height = std::max(node.height, child.height + 1);
      if ((node.spans_domains || &node == &top()) && !child.spans_domains)
        domains_.push_back(&child);
    }
    width_ = std::max(width_, node.children);
    if (node.first <= position && position < node.first + node.count) path_.push_back(&node);
  }
  std::ranges::sort(domains_, {}, &Node::first);
  const bool exchanges =
      top().height == 1 || top().children <= kMostExchangingDomains || !top().spans_domains;
  finishers_ = Members(leaders_).subspan(top().first_child, exchanges ? top().children : 1);
  followers_ = exchanges ? path_.rbegin()[1] : &top();
}

}  // namespace railmpi::collective
