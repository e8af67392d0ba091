#include "bootstrap/pmi/gather.hpp"

#include "base/error.hpp"

namespace railmpi::bootstrap {

Bytes gather(Pmi& pmi, std::string_view key, Bytes own, int fan_in, const Merge& merge) {
  const Pmi::Place place = pmi.place();
  if (place.size == 1) return own;
  // The first fence also tells the shape of the tree, so before it no rank knows whether it leads.
  const std::string fan_in_key = fmt::format("{}-fan-in", key);
  place.rank == 0 ? pmi.put(fan_in_key, bytes_of(fan_in)) : pmi.put(key, own);
  pmi.fence();
  if (place.rank != 0) fan_in = ByteReader(pmi.get(0, fan_in_key)).get<int>();
  if (fan_in < 2) fail(ErrorClass::kIntern, "rank 0 gave {} as its pmi-fan-in", fan_in);

  const std::string sum_key = fmt::format("{}-sum", key);
  // `own` stands for `run` ranks.
  for (std::int64_t run = 1; run < place.size; run *= fan_in) {
    const bool leads = place.rank % (run * fan_in) == 0;
    if (run > 1) {
      if (!leads && place.rank % run == 0) pmi.put(sum_key, own);
      pmi.fence();
    }
    if (!leads) continue;
    std::vector<Bytes> parts{std::move(own)};
    for (std::int64_t rank = place.rank + run; rank < place.size && std::ssize(parts) < fan_in;
         rank += run) {
      parts.push_back(pmi.get(static_cast<int>(rank), run > 1 ? sum_key : key));
    }
    own = merge(parts);
  }
  return own;
}

}  // namespace railmpi::bootstrap
