#include "engine/protocol/striped_reader.hpp"

#include <algorithm>

namespace railmpi::engine {
namespace {

constexpr std::size_t kSmallestPiece = 4 * kKiB;
constexpr std::size_t kSmallestWorthAnRkey = 1 * kMiB;

// A link is given this much work at a time. More lets a transfer run on while the program computes,
// and less leaves more to share out when speeds change or a link returns.
constexpr double kSecondsAhead = 0.1;
constexpr double kLeastAhead = 2 * kMiB;
constexpr double kMostAhead = 256 * kMiB;

bool splits_reads(const Link& link) {
  return link.capabilities.has(transport::Capability::kPartialRead);
}

}  // namespace

bool StripedReader::start(Fetch fetch, ByteReader rkeys) {
  while (!rkeys.rest().empty()) {
    const auto rkey = rkeys.get<wire::Rkey>();
    Link* link = channel_.find(rkey.epoch);
    if (link == nullptr) continue;
    // Fragments on all the stripes are better than reads on some.
    auto target = link->connection.expose(fetch.into, transport::Access::kTarget);
    if (!target) return false;
    fetch.sources.push_back({rkey, std::move(target)});
    fetch.striped = channel_.may_stripe && splits_reads(*link) && fetch.into.size() >= stripe_from_;
  }
  if (fetch.sources.empty()) return false;
  fetch.unread.push_back({0, fetch.into.size()});
  waiting_.push_back(std::move(fetch));
  return true;
}

// The sender replies before it hears of the fetch's end, so its number still means this message.
void StripedReader::on_rkey_reply(const wire::RkeyReply& reply) {
  const auto fetch = std::ranges::find(waiting_, reply.sender, &Fetch::remote);
  Link* link = channel_.find(reply.rkey.epoch);
  if (fetch == waiting_.end() || link == nullptr) return;
  Source* source = source_on(*fetch, link->epoch);
  if (source == nullptr || source->target) return;
  source->rkey = reply.rkey;
  source->target = link->connection.expose(fetch->into, transport::Access::kTarget);
}

void StripedReader::on_read_done(std::uint64_t token) {
  const auto piece = std::ranges::find(pieces_, token, &Piece::token);
  RAILMPI_ASSERT(piece != pieces_.end());
  const Fetches::iterator fetch = piece->fetch;
  if (fetch->striped) piece->link->reading.on_done(piece->range.size, loop_.now());
  source_on(*fetch, piece->link->epoch)->bytes_read += piece->range.size;
  pieces_.erase(piece);
  --fetch->pieces;
  if (fetch->is_handed_out && fetch->pieces == 0) ended_.splice(ended_.end(), handed_out_, fetch);
}

void StripedReader::on_link_lost(Link& link) {
  std::erase_if(pieces_, [&](const Piece& piece) {
    if (piece.link != &link) return false;
    // The target of a put may have seen these bytes, and overwritten them.
    const std::size_t placed = link.connection.bytes_placed_by(piece.token);
    source_on(*piece.fetch, link.epoch)->bytes_read += placed;
    piece.fetch->unread.push_back({piece.range.offset + placed, piece.range.size - placed});
    --piece.fetch->pieces;
    ++link.tally.replays;
    return true;
  });
  for (Fetch& fetch : handed_out_) fetch.is_handed_out = false;
  waiting_.splice(waiting_.begin(), handed_out_);
}

std::list<StripedReader::Fetch> StripedReader::advance() {
  while (!waiting_.empty() && hand_out(waiting_.begin())) {
    waiting_.front().is_handed_out = true;
    Fetches& next = waiting_.front().pieces == 0 ? ended_ : handed_out_;
    next.splice(next.end(), waiting_, waiting_.begin());
  }
  return std::exchange(ended_, {});
}

std::optional<wire::RkeyRequest> StripedReader::next_rkey_request() {
  if (waiting_.empty()) return std::nullopt;
  Fetch& fetch = waiting_.front();
  if (!fetch.striped || unread_bytes(fetch) < kSmallestWorthAnRkey) return std::nullopt;
  for (const Link* stripe : channel_.stripes()) {
    if (!splits_reads(*stripe) || source_on(fetch, stripe->epoch) != nullptr) continue;
    fetch.sources.push_back({{stripe->epoch, {}}});
    return wire::RkeyRequest{.sender = fetch.remote, .epoch = stripe->epoch};
  }
  return std::nullopt;
}

StripedReader::Source* StripedReader::source_on(Fetch& fetch, std::uint64_t epoch) {
  const auto found = std::ranges::find_if(
      fetch.sources, [&](const Source& source) { return source.rkey.epoch == epoch; });
  return found == fetch.sources.end() ? nullptr : &*found;
}

std::size_t StripedReader::unread_bytes(const Fetch& fetch) {
  std::size_t bytes = 0;
  for (const Range& range : fetch.unread) bytes += range.size;
  return bytes;
}

// False if some of it must wait until a link has room.
bool StripedReader::hand_out(Fetches::iterator fetch) {
  usable_.clear();
  for (const Source& source : fetch->sources) {
    Link* link = source.target ? channel_.find(source.rkey.epoch) : nullptr;
    if (link != nullptr) usable_.push_back(link);
  }
  while (!usable_.empty() && !fetch->unread.empty()) {
    if (!fetch->striped) {
      read(fetch, *usable_.front(), SIZE_MAX);
      continue;
    }
    const Share share = next_share(usable_, &Link::reading, 0, unread_bytes(*fetch), loop_.now());
    const double most = usable_.size() > 1 ? kMostAhead : 2 * kLeastAhead;
    const auto ahead =
        static_cast<std::size_t>(std::clamp(share.speed * kSecondsAhead, kLeastAhead, most));
    if (share.link->reading.backlog() > ahead / 2) return false;
    read(fetch, *share.link,
         round_up(std::clamp(share.bytes, kSmallestPiece, ahead / 2), kSmallestPiece));
  }
  return true;
}

void StripedReader::read(Fetches::iterator fetch, Link& link, std::size_t size) {
  Range& rest = fetch->unread.front();
  const Range range{rest.offset, std::min(size, rest.size)};
  RAILMPI_ASSERT(range.offset == 0 || splits_reads(link));
  rest = {rest.offset + range.size, rest.size - range.size};
  if (rest.size == 0) fetch->unread.pop_front();

  pieces_.push_back({++last_token_, &link, fetch, range});
  ++fetch->pieces;
  if (fetch->striped) link.reading.add(range.size, loop_);
  const Source& source = *source_on(*fetch, link.epoch);
  link.connection.read({source.rkey.key.address + range.offset, source.rkey.key.key},
                       fetch->into.subspan(range.offset, range.size), *source.target, last_token_);
}

}  // namespace railmpi::engine
