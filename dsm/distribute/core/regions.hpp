// Where the time of each parallel region goes.
#pragma once

#include <string>

namespace edgedsm::distribute {

struct RegionSums;

/// Books the calling worker's time to a region, which is known by its code, while it lives.
class RegionTime {
 public:
  RegionTime(const void* region, int thread_number);
  ~RegionTime();
  RegionTime(const RegionTime&) = delete;
  RegionTime& operator=(const RegionTime&) = delete;

 private:
  RegionSums* sums_ = nullptr;
  bool leads_;
};

/// This node's regions, as a JSON object with the field `regions`.
std::string report_regions();

}  // namespace edgedsm::distribute
