#include "transport/verbs/connect/cm_handshake.hpp"

#include <algorithm>

#include "base/assert.hpp"
#include "transport/verbs/connect/cm_connector.hpp"

namespace railmpi::transport::verbs {
namespace {

// The kernel would repeat a lost request only after 4 s, and for a minute.
constexpr Duration kFirstTryTime = std::chrono::milliseconds(500);
constexpr Duration kFirstBackOff = std::chrono::milliseconds(20);
constexpr int kMostTryDoublings = 3;
// A handshake is tried this often even past its deadline, since this process may have been stopped.
constexpr int kLeastCmTries = 3;
// How long the peer's process has to echo. A path that drops the probe breaks the connection
// sooner.
constexpr Duration kProbeTime = std::chrono::seconds(20);
// The engine polls a network only once it has a connection, and not while the program computes.
constexpr Duration kFirstPoll = std::chrono::microseconds(20);
constexpr Duration kSlowestPoll = std::chrono::milliseconds(50);

std::string failure_in(const fabric::CmEvent& event) {
  const std::string detail = event.status < 0 ? errno_text(-event.status) : "no reason given";
  switch (event.type) {
    case RDMA_CM_EVENT_ADDR_ERROR: return "cannot resolve the peer's address: " + detail;
    case RDMA_CM_EVENT_ROUTE_ERROR: return "cannot get a path record: " + detail;
    case RDMA_CM_EVENT_DEVICE_REMOVAL: return "the device was removed";
    case RDMA_CM_EVENT_DISCONNECTED: return "the peer gave up the handshake";
    default: return "RDMA CM could not connect: " + detail;
  }
}

}  // namespace

CmHandshake::CmHandshake(CmConnector& connector, Port& port, PeerName peer, const QpPath& qp_path)
    : connector_(connector),
      port_(port),
      peer_(peer),
      qp_path_(qp_path),
      timer_(connector.context().loop, [this] { on_timer(); }),
      poll_timer_(connector.context().loop, [this] { poll(); }) {}

void CmHandshake::want(Wish wish) {
  wish_ = std::move(wish);
  if (step_ == Step::kIdle && !timer_.running()) on_timer();
}

void CmHandshake::admit() {
  step_ = Step::kAdmitted;
  timer_.start({});
}

void CmHandshake::on_timer() {
  switch (step_) {
    case Step::kIdle: step_ = Step::kInLine; return connector_.join_line(*this);
    case Step::kAdmitted: return start_try();
    case Step::kAwaitAddress: return try_again("cannot resolve the peer's address");
    case Step::kAwaitPath: return try_again("RDMA CM does not take the path");
    case Step::kAwaitAnswer:
      return try_again(fmt::format("no answer to {} requests through RDMA CM", tries_));
    default: return try_again("the peer fell silent during the handshake");
  }
}

void CmHandshake::start_try() {
  RAILMPI_ASSERT(step_ == Step::kAdmitted && connection_ == nullptr);
  const Wish& wish = wish_.value();
  if (!deadline_) deadline_ = connector_.context().loop.now() + wish.patience;
  const Duration time = kFirstTryTime * (1 << std::min(tries_++, kMostTryDoublings));
  step_ = Step::kAwaitAddress;
  timer_.start(jittered(time));
  try {
    qp_path_ = port_.locate(wish.qp_path);
    id_.emplace(connector_.channel(), RDMA_PS_TCP,
                [this](const fabric::CmEvent& event) { on_event(event); });
    cm_resolve_address(*id_, port_, qp_path_, wish.cm_port, time);
  } catch (const Error& error) {
    give_up(error.what());
  }
}

void CmHandshake::on_event(const fabric::CmEvent& event) {
  switch (event.type) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
    case RDMA_CM_EVENT_CONNECT_RESPONSE: try { return advance(event);
      } catch (const Error& error) {
        // The peer may have withdrawn its answer a moment ago.
        return step_ == Step::kAwaitAnswer ? try_again(error.what()) : give_up(error.what());
      }
    case RDMA_CM_EVENT_ESTABLISHED:
    case RDMA_CM_EVENT_ADDR_CHANGE:
    case RDMA_CM_EVENT_TIMEWAIT_EXIT: return;
    default: break;
  }
  // The asking end lets go of RDMA CM when it has the echo, which may be before we hear of that.
  if (step_ == Step::kAwaitConfirmation) return id_.reset();
  if (event.type == RDMA_CM_EVENT_REJECTED) return on_rejected(event);
  const bool echo_failed = step_ == Step::kAwaitEcho && event.type == RDMA_CM_EVENT_DISCONNECTED;
  try_again(echo_failed ? lost_at_full_size(qp_path_) : failure_in(event));
}

void CmHandshake::advance(const fabric::CmEvent& event) {
  fabric::CmId& id = id_.value();
  if (event.type == RDMA_CM_EVENT_ADDR_RESOLVED) {
    step_ = Step::kAwaitPath;
    return cm_install_path(id, port_, qp_path_);
  }
  if (event.type == RDMA_CM_EVENT_CONNECT_RESPONSE) return on_accepted(event.private_data);
  qp_path_ = port_.locate(qp_path_);
  connection_ = &port_.open_data_path().add(qp_path_, connector_.draw(), *this);
  step_ = Step::kAwaitAnswer;
  call_ = cm_request(id, connector_.context(), peer_, *connection_);
}

void CmHandshake::on_accepted(ByteView private_data) {
  const auto acceptance = read_private_data<CmAcceptance>(private_data);
  const Secret& secret = connector_.context().secret_for(peer_);
  if (!acceptance || acceptance->proof != proof_of(*acceptance, call_, secret)) {
    fail("another program answered at the peer's RDMA CM port");
  }
  confirmation_ = confirmation_of(*acceptance, call_, secret);
  connection_->join(acceptance->sender);
  cm_establish(id_.value());
  step_ = Step::kAwaitEcho;
  owes_frame_ = true;
  start_polling();
}

void CmHandshake::on_rejected(const fabric::CmEvent& event) {
  const CmRejection rejection =
      read_private_data<CmRejection>(event.private_data).value_or(CmRejection{});
  if (rejection.kind == CmRejection::Kind::kRefused) {
    const std::string_view reason(rejection.reason.data(), rejection.reason.size());
    return give_up(fmt::format("the peer refused: {}", reason.substr(0, reason.find('\0'))));
  }
  try_again(rejection.kind == CmRejection::Kind::kCrossed
                ? "the peer is connecting too, but its request does not arrive"
                : fmt::format("RDMA CM rejected the request (reason {})", event.status));
}

// A try that the peer has taken part in is never dropped for a request, which may be an old one.
bool CmHandshake::outranks_request() const {
  if (step_ == Step::kAwaitAnswer) return connector_.context().self < peer_;
  return step_ == Step::kAwaitEcho || step_ == Step::kConfirm || step_ == Step::kAwaitConfirmation;
}

void CmHandshake::answer(fabric::OwnedCmId request, const QpPath& qp_path, const CmCall& call) {
  if (outranks_request()) return cm_reject(*request, CmRejection::Kind::kCrossed);
  drop_try();
  fabric::CmId& id =
      id_.emplace(std::move(request), [this](const fabric::CmEvent& event) { on_event(event); });
  try {
    qp_path.verify();
    if (qp_path.local.pkey_index >= port_.description().pkeys.size())
      fail("there is no such P_Key");
    qp_path_ = port_.locate(qp_path);
    connection_ = &port_.open_data_path().add(qp_path_, connector_.draw(), *this);
    connection_->join(call.request.sender);
    const RailContext& context = connector_.context();
    confirmation_ = confirmation_of(cm_accept(id, context, call, *connection_), call,
                                    context.secret_for(call.request.from));
  } catch (const Error& error) {
    cm_reject(*id.get(), CmRejection::Kind::kRefused, error.what());
    return try_again(error.what());
  }
  step_ = Step::kAwaitProbe;
  start_polling();
}

void CmHandshake::start_polling() {
  timer_.start(kProbeTime);
  poll_delay_ = kFirstPoll;
  poll_timer_.start(poll_delay_);
  post_owed();
}

void CmHandshake::poll() {
  poll_delay_ = std::min(poll_delay_ * 5 / 4, kSlowestPoll);
  poll_timer_.start(poll_delay_);
  DataPath& path = *port_.data_path();
  post_owed();
  path.drain();  // either of the two may destroy this
}

void CmHandshake::post_owed() {
  if (!owes_frame_) return;
  if (step_ != Step::kConfirm) {
    owes_frame_ = !connection_->post_piece(port_.padding().piece(qp_path_.mtu));
  } else if (connection_->post(bytes_of(confirmation_))) {
    succeed();
  }
}

void CmHandshake::on_frame(Connection& /*from*/, ByteView frame) {
  if (step_ == Step::kAwaitConfirmation) {
    if (same_hash(frame, bytes_of(confirmation_))) return succeed();
    return try_again("what connected cannot prove that it belongs to this job");
  }
  step_ = step_ == Step::kAwaitProbe ? Step::kAwaitConfirmation : Step::kConfirm;
  owes_frame_ = true;
  post_owed();
}

void CmHandshake::on_broken(Connection& /*connection*/, std::string_view reason) {
  connection_ = nullptr;
  const bool probed = step_ == Step::kAwaitEcho || step_ == Step::kAwaitConfirmation;
  give_up(probed && !port_.problem_with(qp_path_) ? lost_at_full_size(qp_path_)
                                                  : std::string(reason));
}

void CmHandshake::succeed() {
  RAILMPI_ASSERT(step_ == Step::kConfirm || step_ == Step::kAwaitConfirmation);
  RcConnection& connection = *std::exchange(connection_, nullptr);
  drop_try();
  connector_.succeed(*this, connection);
}

void CmHandshake::try_again(std::string_view reason) {
  const bool overdue = tries_ >= kLeastCmTries && connector_.context().loop.now() >= deadline_;
  if (!wish_ || overdue) return give_up(reason);
  drop_try();
  timer_.start(jittered(kFirstBackOff * (1 << std::min(tries_, 2 * kMostTryDoublings))));
}

void CmHandshake::give_up(std::string_view reason) {
  drop_try();
  connector_.abandon(*this, reason);
}

void CmHandshake::drop_try() {
  if (connection_ != nullptr) port_.data_path()->retire(*std::exchange(connection_, nullptr));
  id_.reset();
  owes_frame_ = false;
  timer_.stop();
  poll_timer_.stop();
  step_ = Step::kIdle;
  connector_.leave_line(*this);
}

// Ranks that started together must not keep returning together.
Duration CmHandshake::jittered(Duration time) {
  return time * 3 / 4 + Duration(connector_.draw() % (time.count() / 2));
}

}  // namespace railmpi::transport::verbs
