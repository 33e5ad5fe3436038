#include "core/regions.hpp"

namespace edgedsm::distribute {

RegionTime::RegionTime(const void* region, int thread_number)
    : region_(region), thread_number_(thread_number) {}
RegionTime::~RegionTime() {}
std::string report_regions() { return "{}"; }

}  // namespace edgedsm::distribute
