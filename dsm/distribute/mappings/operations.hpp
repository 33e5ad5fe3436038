// What `mmap` and its kin do to shared memory. Each runs within `MappingTable::visit`, takes whole
// pages, and gives null or false, with `errno` set, if it fails.
#pragma once

#include <sys/types.h>

#include "mappings/table.hpp"

#pragma GCC visibility push(hidden)
namespace edgedsm::distribute {

struct MapRequest {
  /// Null unless it is fixed.
  std::byte* address;
  std::size_t bytes;
  int protection;
  int flags;
  int descriptor;
  off_t offset;
};

[[noreturn]] void refuse_mapping(const char* what);

std::byte* map_anonymous(MappingTable& table, const MapRequest& request);
std::byte* map_file(MappingTable& table, const MapRequest& request);
void unmap(MappingTable& table, Bytes range);
/// `target` is null unless it is fixed.
std::byte* move_mapping(MappingTable& table, Bytes old, std::size_t bytes, std::byte* target);
bool change_protection(MappingTable& table, Bytes range, int protection);
/// MADV_DONTNEED, or with `removes` MADV_REMOVE.
bool drop_contents(MappingTable& table, Bytes range, bool removes);
bool sync_mapping(MappingTable& table, Bytes range, int flags);

}  // namespace edgedsm::distribute
#pragma GCC visibility pop
