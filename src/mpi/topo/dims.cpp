// MPI_Dims_create: the factors of a number that lie closest together.
#include <algorithm>
#include <cstdint>
#include <limits>

#include "mpi/topo/cartesian.hpp"

namespace railmpi::mpi {
namespace {

// An int has no more prime factors than this, so any further dimensions are 1.
constexpr std::size_t kMostFactors = 31;

// Saturates just past the largest int.
std::int64_t power(std::int64_t base, std::size_t exponent) {
  std::int64_t result = 1;
  while (exponent-- > 0 && result <= std::numeric_limits<int>::max()) result *= base;
  return result;
}

// Among descending lists of factors: the least spread, and then the largest small factors.
bool more_even(const std::vector<int>& one, const std::vector<int>& other) {
  const int spread = one.front() - one.back();
  const int other_spread = other.front() - other.back();
  if (spread != other_spread) return spread < other_spread;
  return std::lexicographical_compare(other.rbegin(), other.rend(), one.rbegin(), one.rend());
}

// Tries the descending lists of factors in order, except those that spread more than the best.
class Search {
 public:
  Search(int product, std::size_t length) : length_(length) {
    for (int divisor = 1; divisor <= product / divisor; ++divisor) {
      if (product % divisor != 0) continue;
      divisors_.push_back(divisor);
      if (divisor != product / divisor) divisors_.push_back(product / divisor);
    }
    std::sort(divisors_.begin(), divisors_.end());
    extend(product, product);
  }

  const std::vector<int>& best() const { return best_; }

 private:
  void extend(int rest, int largest) {  // NOLINT(misc-no-recursion): at most kMostFactors deep
    const std::size_t left = length_ - factors_.size();
    if (!best_.empty() && !factors_.empty()) {
      const int least = factors_.front() - (best_.front() - best_.back());
      if (factors_.back() < least || power(std::max(least, 1), left) > rest) return;
    }
    if (left == 0) {
      if (best_.empty() || more_even(factors_, best_)) best_ = factors_;
      return;
    }
    for (const int factor : divisors_) {
      if (factor > std::min(rest, largest)) break;
      if (rest % factor != 0 || power(factor, left) < rest) continue;
      factors_.push_back(factor);
      extend(rest / factor, factor);
      factors_.pop_back();
    }
  }

  std::size_t length_;
  std::vector<int> divisors_;
  std::vector<int> factors_;
  std::vector<int> best_;
};

}  // namespace

void dims_create(int nodes, std::span<int> dims) {
  if (nodes <= 0) fail(ErrorClass::kArg, "nnodes is {}, which is not positive", nodes);
  int rest = nodes;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] == 0) continue;
    if (dims[i] < 0 || rest % dims[i] != 0) {
      fail(ErrorClass::kDims, "dims[{}] is {}, which does not fit a grid of {}", i, dims[i], nodes);
    }
    rest /= dims[i];
  }
  const auto open = static_cast<std::size_t>(std::count(dims.begin(), dims.end(), 0));
  if (open == 0 && rest != 1) {
    fail(ErrorClass::kDims, "dims makes a grid of {}, not of {}", nodes / rest, nodes);
  }
  const Search search(rest, std::min(open, kMostFactors));
  std::size_t next = 0;
  for (int& size : dims) {
    if (size == 0) size = next < search.best().size() ? search.best()[next++] : 1;
  }
}

}  // namespace railmpi::mpi
