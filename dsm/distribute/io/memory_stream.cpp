// `open_memstream`. The C library's would grow its buffer in node 0's private memory.
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "io/carry.hpp"

namespace edgedsm::distribute {
namespace {

/// It lives on node 0, behind a stream there.
class MemoryStream {
 public:
  MemoryStream(char** text, std::size_t* length) : shown_text_(text), shown_length_(length) {}

  ssize_t write(const char* data, std::size_t bytes) {
    if (!reach(position_ + bytes)) return 0;
    std::memcpy(text_ + position_, data, bytes);
    position_ += bytes;
    show();
    return static_cast<ssize_t>(bytes);
  }

  int seek(off64_t& offset, int whence) {
    const std::size_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? position_ : length_;
    const off64_t wanted = static_cast<off64_t>(base) + offset;
    if (wanted < 0) errno = EINVAL;
    if (wanted < 0 || !reach(wanted)) return -1;
    offset = wanted;
    position_ = wanted;
    show();
    return 0;
  }

  void close() {
    text_[position_] = '\0';
    show();
  }

  void show() const {
    *shown_text_ = text_;
    *shown_length_ = position_;
  }

 private:
  /// Makes the text at least that long, with zeros, and keeps another zero after it.
  bool reach(std::size_t length) {
    if (length <= length_) return true;
    if (length >= room_) {
      void* const larger = std::realloc(text_, 2 * length);
      if (larger == nullptr) return false;
      text_ = static_cast<char*>(larger);
      room_ = 2 * length;
    }
    std::memset(text_ + length_, 0, length + 1 - length_);
    length_ = length;
    return true;
  }

  char** shown_text_;
  std::size_t* shown_length_;
  std::size_t room_ = 128;
  char* text_ = static_cast<char*>(std::memset(edsm_malloc(room_), 0, room_));
  std::size_t length_ = 0;
  std::size_t position_ = 0;
};

FILE* open_memory_stream(char** text, std::size_t* length) {
  const cookie_io_functions_t functions{
      .write =
          [](void* self, const char* data, std::size_t bytes) {
            return static_cast<MemoryStream*>(self)->write(data, bytes);
          },
      .seek = [](void* self, off64_t* offset,
                 int whence) { return static_cast<MemoryStream*>(self)->seek(*offset, whence); },
      .close =
          [](void* self) {
            std::unique_ptr<MemoryStream>(static_cast<MemoryStream*>(self))->close();
            return 0;
          }};
  auto* const own = new MemoryStream(text, length);
  own->show();  // a flush with nothing to write calls none of these
  return EDGEDSM_NEXT(fopencookie)(own, "w", functions);
}

}  // namespace

EDGEDSM_STAND_IN(open_memstream) {
  using namespace parameters;
  if (!must_carry()) return call_with(NextSymbol<"open_memstream">::get(), given);
  return carry("open_memstream", reinterpret_cast<void*>(open_memory_stream),
               {Where::node_zero, Result::new_stream, {kept, kept}}, given);
}

}  // namespace edgedsm::distribute
