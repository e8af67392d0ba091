#include "bootstrap/rail_news.hpp"

namespace railmpi::bootstrap {

Bytes RailNews::pack() const {
  return ByteWriter().put_text(rail).put<std::uint8_t>(lost).put_text(line).take();
}

RailNews RailNews::unpack(ByteView packed) {
  ByteReader reader(packed);
  return {std::string(reader.get_text()), reader.get<std::uint8_t>() != 0,
          std::string(reader.get_text())};
}

bool RailNewsFilter::passes(const RailNews& news) {
  if (news.lost) return ++losers_[news.rail] == 1;
  const auto entry = losers_.find(news.rail);
  if (entry == losers_.end() || --entry->second > 0) return false;
  losers_.erase(entry);
  return true;
}

}  // namespace railmpi::bootstrap
