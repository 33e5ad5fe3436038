// Static round robin (SRR): a frame on each link in turn, so the slowest link sets the pace.
#include "node/schedulers/schedulers.hpp"

namespace multiedge {
namespace {

class RoundRobin final : public Scheduler {
  Turn next(const Load& load, Turn last) const override {
    return {next_in(load.usable, last.link), 1};
  }
};

}  // namespace

std::unique_ptr<Scheduler> make_round_robin(std::span<const LinkSpeed> /*links*/) {
  return std::make_unique<RoundRobin>();
}

}  // namespace multiedge
