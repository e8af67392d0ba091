// A job of one rank, with no launcher.

#include <unistd.h>

#include <set>

#include "base/log.hpp"
#include "bootstrap/abort.hpp"
#include "bootstrap/clients.hpp"
#include "bootstrap/io.hpp"
#include "bootstrap/links/adoption.hpp"
#include "bootstrap/this_host.hpp"
#include "inspect/report.hpp"

namespace railmpi::bootstrap {
namespace {

class Singleton final : public Bootstrap {
 public:
  Singleton(EventLoop& loop, const Settings& settings)
      : adoption_(loop, *this),
        report_(settings),
        print_report_(settings.report),
        report_file_(inspect::open_report_file(settings.report_file)) {
    job_.self.job = static_cast<std::uint32_t>(random_number());
    job_.secret = Secret::random();
    job_.universe_size_is_a_guess = true;
    job_.local_ranks = {0};
    job_.local_cpus = static_cast<int>(allowed_cpus().size());
    job_.host_names = {this_host_name()};
  }

  const Job& job() const override { return job_; }
  int host_of(int /*rank*/) const override { return 0; }
  int leader_of(int /*host*/) const override { return 0; }

  void exchange(ByteView rank_address, ByteView host_inventory) override {
    rank_address_.assign(rank_address.begin(), rank_address.end());
    host_inventory_.assign(host_inventory.begin(), host_inventory.end());
  }
  Bytes rank_address(int /*rank*/) override { return rank_address_; }
  Bytes host_inventory(int /*host*/) override { return host_inventory_; }

  void enter_barrier() override {}
  bool in_barrier() const override { return false; }

  void ask(const Question& question, const OnReply& on_reply) override {
    if (question.topic == Topic::kTopology) return Bootstrap::ask(question, on_reply);
    adoption_.ask(question, on_reply);
  }

  void warn(const fabric::Finding& finding) override {
    if (warned_.insert(finding.code).second) log_line(fabric::to_line(finding));
  }

  void finalize(const std::vector<Traffic>& traffic) override {
    adoption_.finalize();
    report_.add_rank(0, traffic);
    if (print_report_) {
      write_all(STDERR_FILENO, text_bytes(report_.table(job_.host_names, job_.size)));
    }
    report_.write_to(report_file_, job_.host_names, job_.size);
  }

  void abort(int status, std::string_view reason) override {
    flush_program_output();
    log_line(abort_line(0, job_.host_names.front(), status, reason));
    _exit(abort_status(status));
  }

 private:
  Job job_;
  Bytes rank_address_;
  Bytes host_inventory_;
  Adoption adoption_;
  std::set<std::string> warned_;
  inspect::Report report_;
  bool print_report_;
  ResultFile report_file_;
};

}  // namespace

std::unique_ptr<Bootstrap> make_singleton(EventLoop& loop, const Settings& settings) {
  return std::make_unique<Singleton>(loop, settings);
}

}  // namespace railmpi::bootstrap
