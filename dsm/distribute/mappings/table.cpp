#include "mappings/table.hpp"

#include <algorithm>

#include "mappings/protections.hpp"
#include "runtime/runtime.hpp"

namespace edgedsm::distribute {

namespace {

struct TableNotice {
  static constexpr Kind kind = Kind::mapping_table;
  Caller caller;
};

constinit std::atomic<bool> table_is_in_use{false};

const AtStart table_start([](Runtime& runtime) {
  runtime.messenger.on<TableNotice>([&runtime](NodeId, const TableNotice& notice, ConstBytes) {
    table_is_in_use = true;
    runtime.messenger.reply(notice.caller);
  });
});

// The loader calls this after the program's destructors, and before the runtime's.
[[gnu::destructor]] void store_mapped_files() {
  if (!MappingTable::has_shared_files()) return;
  MappingTable::visit([](MappingTable& table) {
    for (const Piece* piece : table.shared_file_pieces()) {
      piece->store();
      table.erase(*piece);
    }
  });
}

}  // namespace

Piece Piece::part_for(std::size_t begin, std::size_t end) const {
  const auto within = [&](std::size_t place) {
    return std::clamp(place, begin_in_file(), begin_in_file() + range.size()) - begin_in_file();
  };
  const std::size_t from = within(begin) / mapping_unit * mapping_unit;
  const std::size_t to = within(begin) < within(end) ? round_up(within(end), mapping_unit) : from;
  return {kind, range.subspan(from, to - from), file, offset + from};
}

void Piece::load(bool copy_is_zeros) const {
  const Unprotected open(range);
  file->load(offset, range, copy_is_zeros);
}

void Piece::store() const {
  if (kind != Kind::shared_file || !file->takes_writes()) return;
  const Unprotected open(range);
  file->store(offset, range);
}

MappingTable& MappingTable::own() {
  static MappingTable& table = *new MappingTable;  // threads may use it until the process ends
  return table;
}

bool MappingTable::is_in_use() { return table_is_in_use; }

void MappingTable::begin_use() {
  static constinit std::atomic<bool> all_know{false};
  if (all_know) return;
  in_runtime([](Runtime& runtime) {
    runtime.messenger.ask_nodes(0, runtime.messenger.nodes(), TableNotice{});
  });
  all_know = true;
}

void MappingTable::add(const Piece& piece) {
  if (piece.kind == Piece::Kind::shared_file) ++shared_files;
  pieces_.emplace(piece.range.data(), piece);
}

void MappingTable::erase(const Piece& piece) {
  if (piece.kind == Piece::Kind::shared_file) --shared_files;
  pieces_.erase(pieces_.find(piece.range.data()));
}

void MappingTable::cut_at(std::byte* address) {
  auto found = pieces_.lower_bound(address);
  if (found == pieces_.begin()) return;
  Piece& front = (--found)->second;
  const auto kept = static_cast<std::size_t>(address - front.range.data());
  if (kept >= front.range.size()) return;
  Piece back = front;
  back.range = front.range.subspan(kept);
  back.offset += kept;
  front.range = front.range.first(kept);
  add(back);
}

std::vector<Piece*> MappingTable::pieces_in(Bytes range) {
  std::byte* const end = range.data() + range.size();
  cut_at(range.data());
  cut_at(end);
  std::vector<Piece*> found;
  for (auto at = pieces_.lower_bound(range.data()); at != pieces_.end() && at->first < end; ++at)
    found.push_back(&at->second);
  return found;
}

std::vector<Piece*> MappingTable::shared_file_pieces() {
  std::vector<Piece*> found;
  for (auto& [address, piece] : pieces_) {
    if (piece.kind == Piece::Kind::shared_file) found.push_back(&piece);
  }
  return found;
}

}  // namespace edgedsm::distribute
