#include "mappings/file_call.hpp"

#include <fcntl.h>
#include <stdio_ext.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace edgedsm::distribute {
namespace {

using Effect = FileCall::Effect;

/// Which bytes of the file a call touches. Its descriptor is always its first argument.
enum class Reach : std::uint8_t { whole, from_position, from_offset, beyond_size, no_descriptor };

struct Family {
  /// After any underscores. The first family that matches counts.
  std::string_view prefix;
  Effect effect;
  Reach reach;
};

constexpr std::array families{Family{"readv", Effect::reads, Reach::whole},
                              Family{"preadv", Effect::reads, Reach::whole},
                              Family{"writev", Effect::writes, Reach::whole},
                              Family{"pwritev", Effect::writes, Reach::whole},
                              Family{"readlink", Effect::none, Reach::no_descriptor},
                              Family{"readdir", Effect::none, Reach::no_descriptor},
                              Family{"read", Effect::reads, Reach::from_position},
                              Family{"write", Effect::writes, Reach::from_position},
                              Family{"pread", Effect::reads, Reach::from_offset},
                              Family{"pwrite", Effect::writes, Reach::from_offset},
                              Family{"ftruncate", Effect::writes, Reach::beyond_size},
                              Family{"fallocate", Effect::writes, Reach::whole},
                              Family{"fsync", Effect::reads, Reach::whole},
                              Family{"fdatasync", Effect::reads, Reach::whole},
                              Family{"fcntl", Effect::locks, Reach::whole},
                              Family{"flock", Effect::locks, Reach::whole},
                              Family{"lockf", Effect::locks, Reach::whole},
                              Family{"send", Effect::anything, Reach::no_descriptor},
                              Family{"recv", Effect::anything, Reach::no_descriptor},
                              Family{"copy_file_range", Effect::anything, Reach::no_descriptor},
                              Family{"splice", Effect::anything, Reach::no_descriptor},
                              Family{"sync", Effect::anything, Reach::no_descriptor},
                              Family{"system", Effect::anything, Reach::no_descriptor},
                              Family{"popen", Effect::anything, Reach::no_descriptor},
                              Family{"pclose", Effect::anything, Reach::no_descriptor},
                              Family{"posix_spawn", Effect::anything, Reach::no_descriptor},
                              Family{"wait", Effect::anything, Reach::no_descriptor},
                              Family{"exit", Effect::anything, Reach::no_descriptor},
                              Family{"Exit", Effect::anything, Reach::no_descriptor},
                              Family{"quick_exit", Effect::anything, Reach::no_descriptor},
                              Family{"truncate", Effect::anything, Reach::no_descriptor},
                              Family{"freopen", Effect::anything, Reach::no_descriptor},
                              Family{"open", Effect::truncates, Reach::no_descriptor},
                              Family{"creat", Effect::truncates, Reach::no_descriptor},
                              Family{"fopen", Effect::truncates, Reach::no_descriptor}};

void for_shared_files(const auto& step) {
  const int error = errno;
  MappingTable::visit([&](MappingTable& table) {
    for (const Piece* piece : table.shared_file_pieces()) step(*piece);
  });
  errno = error;
}

}  // namespace

void FileCall::describe(std::string_view name, std::span<const std::uintptr_t> arguments) {
  name.remove_prefix(name.find_first_not_of('_'));
  const auto* const family = std::ranges::find_if(
      families, [&](const Family& each) { return name.starts_with(each.prefix); });
  if (family == families.end()) return;
  effect_ = family->effect;
  if (family->reach == Reach::no_descriptor) return;
  descriptor_ = static_cast<int>(arguments[0]);
  if (fstat(descriptor_, &file_) != 0) {
    effect_ = Effect::none;
  } else if (S_ISFIFO(file_.st_mode) || S_ISSOCK(file_.st_mode)) {
    // Another process may be saying that it is our turn. The standard streams are used too often.
    const bool talks = descriptor_ > STDERR_FILENO && effect_ != Effect::locks;
    effect_ = talks ? Effect::anything : Effect::none;
  } else if (family->reach == Reach::beyond_size) {
    begin_ = arguments[1];
    end_ = file_.st_size;
  } else if (family->reach != Reach::whole) {
    const bool appends = effect_ == Effect::writes && (fcntl(descriptor_, F_GETFL) & O_APPEND) != 0;
    begin_ = appends                               ? file_.st_size
             : family->reach == Reach::from_offset ? arguments[3]
                                                   : lseek(descriptor_, 0, SEEK_CUR);
    end_ = begin_ + arguments[2];
  }
}

void FileCall::begin(std::string_view name, std::span<const std::uintptr_t> arguments,
                     FILE* stream) {
  const int error = errno;
  if (stream == nullptr || name == "pclose" || name.starts_with("freopen")) {
    // Without a stream, `fflush` flushes them all.
    name.starts_with("fflush") ? void(effect_ = Effect::anything) : describe(name, arguments);
  } else if (descriptor_ = fileno(stream); fstat(descriptor_, &file_) == 0) {
    effect_ = Effect::writes;
    if (name != "fclose") stream_ = stream;
    position_ = lseek(descriptor_, 0, SEEK_CUR);
    unwritten_bytes_ = __fpending(stream);
  }
  errno = error;
  if (effect_ == Effect::none || effect_ == Effect::truncates) return;
  bool is_mapped = false;
  for_shared_files([&](const Piece& piece) {
    if (effect_ != Effect::anything && !piece.file->is(file_)) return;
    is_mapped = true;
    piece.part_for(begin_, end_).store();
  });
  // Another thread may map the file while this one writes to it, so a write is always followed up.
  if (effect_ == Effect::reads || (!is_mapped && stream != nullptr)) effect_ = Effect::none;
}

bool FileCall::has_flushed() const {
  return __fwritable(stream_) != 0 &&
         (__fpending(stream_) < unwritten_bytes_ || lseek(descriptor_, 0, SEEK_CUR) != position_);
}

void FileCall::end() {
  const int error = errno;
  const bool may_have_written = stream_ == nullptr || has_flushed();
  // `fclose` has closed the descriptor.
  struct stat now{};
  const bool has_status = descriptor_ >= 0 && fstat(descriptor_, &now) == 0;
  errno = error;
  if (!may_have_written) return;
  // A file can have several pieces, and answers each of these questions only once.
  std::map<const MappedFile*, bool> answers;
  const auto has_changed = [&](MappedFile& file) {
    if (effect_ == Effect::anything) return true;
    if (effect_ == Effect::truncates) return file.has_shrunk();
    if (!file.is(file_)) return false;
    const bool has_new_status = has_status && file.is(now) && file.note_status(now);
    return effect_ == Effect::writes || file.takes_writes() || has_new_status;
  };
  for_shared_files([&](const Piece& piece) {
    const auto [answer, is_new] = answers.try_emplace(piece.file.get());
    if (is_new) answer->second = has_changed(*piece.file);
    if (answer->second) piece.part_for(begin_, end_).load();
  });
}

}  // namespace edgedsm::distribute
