#include "mappings/operations.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "malloc/shared_blocks.hpp"
#include "mappings/protections.hpp"

namespace edgedsm::distribute {
namespace {

using Is = Piece::Kind;

/// Below this, writing zeros costs less than two rounds of messages to every node.
constexpr std::size_t least_renewed_bytes = 1 << 20;

Allocator& allocator() { return this_node.runtime->allocator; }

std::byte* end_of(Bytes range) { return range.data() + range.size(); }

bool asks_to_share(const MapRequest& request) { return (request.flags & MAP_TYPE) != MAP_PRIVATE; }

void write_zeros(Bytes range) {
  const Unprotected open(range);
  std::ranges::fill(range, std::byte{});
}

void clear(Bytes range) {
  const bool is_large = range.size() >= least_renewed_bytes && is_in_heap(range.data());
  const Bytes renewed = is_large ? allocator().renew_range(range) : Bytes();
  if (renewed.empty()) return write_zeros(range);
  write_zeros({range.data(), renewed.data()});
  write_zeros({end_of(renewed), end_of(range)});
}

/// Calls `step` for each run of the range that none of the pieces covers.
void for_gaps(Bytes range, const std::vector<Piece*>& pieces, const auto& step) {
  std::byte* begin = range.data();
  for (const Piece* piece : pieces) {
    if (begin != piece->range.data()) step(Bytes(begin, piece->range.data()));
    begin = end_of(piece->range);
  }
  if (begin != end_of(range)) step(Bytes(begin, end_of(range)));
}

/// Puts shared memory back where an overlay was, as a second mapping of the runtime's view.
void remove_overlay(Bytes range) {
  AddressSpace& memory = this_node.runtime->memory;
  const auto place = memory.locate(reinterpret_cast<std::uintptr_t>(range.data()));
  invariant(place.has_value(), "an overlay lies in shared memory");
  if (!place || syscall(SYS_mremap, &memory.data({place->page, 1})[place->offset], 0, range.size(),
                        MREMAP_MAYMOVE | MREMAP_FIXED, range.data()) == -1) {
    fail_errno("cannot unmap a file from shared memory");
  }
}

/// Makes the range plain shared memory, with any contents. Gives the pieces that stay, since
/// another mapping uses them.
std::vector<Piece*> vacate(MappingTable& table, Bytes range) {
  std::vector<Piece*> staying;
  for (Piece* piece : table.pieces_in(range)) {
    piece->store();
    if (--piece->users != 0) {
      staying.push_back(piece);
      continue;
    }
    if (piece->kind == Is::overlay) remove_overlay(piece->range);
    table.erase(*piece);
  }
  for_gaps(range, staying, [](Bytes gap) { protect(gap, Access::write); });
  return staying;
}

/// Zeros for a new mapping.
Bytes make_room(MappingTable& table, std::byte* address, std::size_t bytes) {
  if (address == nullptr) {
    address = static_cast<std::byte*>(allocate_slowly(bytes, 1, Contents::new_pages));
    return {address, address != nullptr ? bytes : 0};
  }
  const Bytes range(address, bytes);
  if (!this_node.runtime->memory.pages_of(address, bytes) ||
      (is_in_heap(address) && !allocator().is_in_large_blocks(range))) {
    refuse_mapping("a fixed address that the program has not mapped before, or has unmapped,");
  }
  if (!vacate(table, range).empty())
    refuse_mapping("a fixed address among pages that serve two mappings of one file");
  clear(range);
  return range;
}

std::byte* lay_over(MappingTable& table, const MapRequest& request) {
  // Tried elsewhere first, so that a failure leaves the old mapping as it is.
  void* const made = mmap(nullptr, request.bytes, request.protection, request.flags & ~MAP_FIXED,
                          request.descriptor, request.offset);
  if (made == MAP_FAILED) return nullptr;
  const Bytes range = make_room(table, request.address, request.bytes);
  protect(range, access_of(request.protection));
  if (mremap(made, range.size(), range.size(), MREMAP_MAYMOVE | MREMAP_FIXED, range.data()) ==
      MAP_FAILED) {
    fail_errno("cannot map a file into shared memory");
  }
  table.add({Is::overlay, range});
  return range.data();
}

/// The other shared mappings of the same file, cut down to the bytes that they have in common.
std::vector<Piece*> aliases_of(MappingTable& table, const MappedFile& file, std::size_t begin,
                               std::size_t bytes) {
  std::vector<Piece*> aliases;
  for (const Piece* piece : table.shared_file_pieces()) {
    if (piece->file.get() == &file || !piece->file->is(file.status())) continue;
    const Bytes common = piece->part_for(begin, begin + bytes).range;
    if (!common.empty()) aliases.push_back(table.pieces_in(common).front());
  }
  return aliases;
}

/// Two copies of the same bytes would not see each other's writes. The usual reason for having two
/// is a file that grows, and then the older mapping is not used again.
void close_aliases(MappingTable& table, const std::vector<Piece*>& aliases) {
  for (const Piece* alias : aliases) {
    if (static bool said = false; !std::exchange(said, true)) {
      say("two shared mappings of one file overlap, and can be written; the one at {} is closed "
          "there, and using it raises SIGSEGV",
          static_cast<void*>(alias->range.data()));
    }
    alias->store();
    protect(alias->range, Access::none);
    table.erase(*alias);
  }
}

bool allow_writes(MappingTable& table, const Piece& piece) {
  if (piece.kind != Is::shared_file) return true;
  MappedFile& file = *piece.file;
  if (file.takes_writes()) return true;
  if (!file.may_write()) return false;
  std::vector<Piece> own;
  for (const Piece* each : table.shared_file_pieces()) {
    if (each->file.get() == &file) own.push_back(*each);
  }
  for (const Piece& each : own) {
    close_aliases(table, aliases_of(table, file, each.begin_in_file(), each.range.size()));
    each.load();
  }
  file.take_writes();
  for (const Piece& each : own) each.load();
  return true;
}

/// If one older mapping holds all the bytes of a new one, its pages serve both.
std::byte* share_pages(MappingTable& table, const std::vector<Piece*>& aliases,
                       const MapRequest& request) {
  if (request.address != nullptr || aliases.empty()) return nullptr;
  const Bytes range(aliases.front()->range.data(), request.bytes);
  std::size_t bytes = 0;
  for (const Piece* alias : aliases) {
    if (alias->range.data() != range.data() + bytes ||
        alias->begin_in_file() != static_cast<std::size_t>(request.offset) + bytes) {
      return nullptr;
    }
    bytes += alias->range.size();
  }
  const Access access = access_of(request.protection);
  const auto can_serve = [&](Piece* alias) {
    return access != Access::write || allow_writes(table, *alias);
  };
  if (bytes != range.size() || !std::ranges::all_of(aliases, can_serve)) return nullptr;
  for (Piece* alias : aliases) {
    ++alias->users;
    alias->load();
    protect(alias->range, std::max(access, protection_at(alias->range.data())));
  }
  return range.data();
}

void move_overlay(MappingTable& table, const Piece& piece, Bytes target) {
  if (syscall(SYS_mremap, piece.range.data(), piece.range.size(), target.size(),
              MREMAP_MAYMOVE | MREMAP_FIXED, target.data()) == -1) {
    fail_errno("cannot move a file's mapping");
  }
  table.add({Is::overlay, target});
}

void move_contents(MappingTable& table, Bytes old, Bytes target) {
  {
    const Unprotected open(old);
    for (std::size_t at = 0; at < old.size(); at += mapping_unit) {
      if (!is_zeros(&old[at])) std::memcpy(&target[at], &old[at], mapping_unit);
    }
  }
  for (const Piece* piece : table.pieces_in(old)) {
    Piece moved = *piece;
    moved.range = target.subspan(piece->range.data() - old.data(), piece->range.size());
    moved.users = 1;
    if (end_of(piece->range) == end_of(old) && target.size() > old.size()) {
      Piece added = moved;
      added.range = target.subspan(old.size());
      added.offset += moved.range.size();
      if (added.file != nullptr) added.load(true);
      table.add(added);
    }
    table.erase(*piece);
    table.add(moved);
  }
}

}  // namespace

void refuse_mapping(const char* what) {
  in_runtime([what](Runtime&) { fail_with("{} cannot work on shared memory", what); });
  __builtin_unreachable();
}

std::byte* map_anonymous(MappingTable& table, const MapRequest& request) {
  const Bytes range = make_room(table, request.address, request.bytes);
  if (range.empty()) return nullptr;
  if (asks_to_share(request)) table.add({Is::shared_anonymous, range});
  protect(range, access_of(request.protection));
  if ((request.protection & PROT_EXEC) != 0)
    mprotect(range.data(), range.size(), request.protection);
  return range.data();
}

std::byte* map_file(MappingTable& table, const MapRequest& request) {
  if (this_node.nodes == 1) return lay_over(table, request);
  const bool shared = asks_to_share(request);
  const bool writes = shared && access_of(request.protection) == Access::write;
  const auto file = MappedFile::open(request.descriptor, request.offset, request.bytes, shared);
  if (file == nullptr || (writes && !file->may_write())) return nullptr;
  if (shared && S_ISCHR(file->status().st_mode)) refuse_mapping("a shared mapping of a device");
  const auto find_aliases = [&] { return aliases_of(table, *file, file->start(), request.bytes); };
  const auto is_written = [](const Piece* alias) { return alias->file->takes_writes(); };
  const bool conflicts = shared && (writes || std::ranges::any_of(find_aliases(), is_written));
  if (std::byte* const known = conflicts ? share_pages(table, find_aliases(), request) : nullptr)
    return known;

  const Piece piece{shared ? Is::shared_file : Is::private_file,
                    make_room(table, request.address, request.bytes), file};
  if (piece.range.empty()) return nullptr;
  if (conflicts) close_aliases(table, find_aliases());
  if (!shared) std::ranges::for_each(find_aliases(), &Piece::store);
  if (writes) file->take_writes();
  piece.load(true);
  table.add(piece);
  protect(piece.range, access_of(request.protection));
  return piece.range.data();
}

void unmap(MappingTable& table, Bytes range) {
  for_gaps(range, vacate(table, range), [](Bytes gap) {
    if (is_in_heap(gap.data())) allocator().free_range(gap);
  });
}

std::byte* move_mapping(MappingTable& table, Bytes old, std::size_t bytes, std::byte* target) {
  const Bytes kept = old.first(std::min(old.size(), bytes));
  const std::vector<Piece*> pieces = table.pieces_in(kept);
  if (std::ranges::any_of(pieces, [](const Piece* piece) { return piece->users != 1; }))
    refuse_mapping("mremap of pages that serve two mappings of one file");
  if (const Piece* const last = pieces.empty() ? nullptr : pieces.back();
      last != nullptr && last->file != nullptr) {
    const std::size_t end = last->offset + last->range.size();
    if (!last->file->grow_to(end + bytes - kept.size())) return nullptr;
  }
  const Bytes range = make_room(table, target, bytes);
  if (range.empty()) return nullptr;
  const Access access = protection_at(old.data());
  if (!pieces.empty() && pieces.front()->kind == Is::overlay) {
    protect(range, access);
    move_overlay(table, {Is::overlay, kept}, range);
  } else {
    move_contents(table, kept, range);
    protect(range, access);
  }
  unmap(table, old);
  return range.data();
}

bool change_protection(MappingTable& table, Bytes range, int protection) {
  const Access access = access_of(protection);
  if (access != Access::write && !is_whole_pages(range))
    refuse_mapping("mprotect of a part of a page as large as --block");
  // On one node the kernel knows what each file allows, and can let code run.
  const auto tell_kernel = [&] {
    return this_node.nodes > 1 || mprotect(range.data(), range.size(), protection) == 0;
  };
  if (!tell_kernel()) return false;
  std::vector<Piece> pieces;
  for (const Piece* piece : table.pieces_in(range)) pieces.push_back(*piece);
  for (const Piece& piece : pieces) {
    if (piece.users != 1 && access < protection_at(piece.range.data()))
      refuse_mapping("mprotect of pages that serve two mappings of one file");
    if (access == Access::write && !allow_writes(table, piece)) return false;
  }
  protect(range, access);
  return (protection & PROT_EXEC) == 0 || tell_kernel();
}

bool drop_contents(MappingTable& table, Bytes range, bool removes) {
  const std::vector<Piece*> pieces = table.pieces_in(range);
  for (const Piece* piece : pieces) {
    const Bytes part = piece->range;
    switch (piece->kind) {
      case Is::overlay:
        if (madvise(part.data(), part.size(), removes ? MADV_REMOVE : MADV_DONTNEED) != 0)
          return false;
        break;
      case Is::shared_anonymous:
        if (removes) clear(part);
        break;
      case Is::private_file:
      case Is::shared_file:
        piece->store();
        if (removes && !piece->file->punch_hole(piece->offset, part.size())) return false;
        piece->load();
    }
  }
  for_gaps(range, pieces, clear);
  return true;
}

bool sync_mapping(MappingTable& table, Bytes range, int flags) {
  return std::ranges::all_of(table.pieces_in(range), [flags](const Piece* piece) {
    const Bytes part = piece->range;
    if (piece->kind == Is::overlay) return msync(part.data(), part.size(), flags) == 0;
    if (piece->kind != Is::shared_file) return true;
    piece->store();
    piece->load();
    return piece->file->sync(piece->offset, part.size(), flags);
  });
}

}  // namespace edgedsm::distribute
