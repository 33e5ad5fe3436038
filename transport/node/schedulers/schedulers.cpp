#include "node/schedulers/schedulers.hpp"

#include <stdexcept>
#include <string>

namespace multiedge {

std::unique_ptr<Scheduler> make_scheduler(std::string_view name, std::span<const LinkSpeed> links) {
  if (name == "srr") return make_round_robin(links);
  if (name == "wsrr") return make_weighted_round_robin(links);
  if (name == "wd") return make_weighted_dynamic(links);
  if (name == "sampled") return make_sampled(links);
  throw std::invalid_argument("there is no scheduler named " + std::string(name));
}

}  // namespace multiedge
