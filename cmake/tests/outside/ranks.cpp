// The transport alone: every node adds its number to a word of node 0.
#include <cstdio>
#include <multiedge/endpoint.hpp>

int main() {
  const auto job = multiedge::Job::join();
  multiedge::Config config;
  multiedge::read_environment(config.settings());
  std::uint64_t word = 0;
  multiedge::Endpoint endpoint(*job, config);
  endpoint.add_region(multiedge::RegionId{0}, std::as_writable_bytes(std::span(&word, 1)));
  endpoint.connect();
  std::uint64_t before = 0;
  endpoint.fetch_add(multiedge::node_id(0), {multiedge::RegionId{0}, 0}, index(job->self()),
                     &before);
  endpoint.close();
  if (index(job->self()) == 0) std::printf("ranks %d\n", static_cast<int>(word));
  job->report("{}");
}
