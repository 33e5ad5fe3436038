#include "den_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>
#include <span>

#include "input_error.hpp"

namespace volrend {
namespace {

constexpr std::size_t header_bytes = 62;
constexpr std::size_t lengths_offset = 50;
constexpr std::size_t count_offset = 58;

/// One cell, between two voxels, is left when the border has gone.
constexpr int least_side = 4;
constexpr int most_side = 1024;
constexpr std::size_t most_voxels = std::size_t{1} << 28;

class DenReader {
 public:
  DenReader(std::FILE* file, const std::string& name) : file_(file), name_(name) {}

  Volume read() {
    Volume volume{read_header()};
    // Piece by piece, so that memory is spent only on what the file really holds.
    constexpr std::size_t piece_bytes = 1 << 20;
    const std::size_t voxels = volume.extent.voxels();
    for (std::size_t done = 0; done < voxels; done = volume.densities.size()) {
      volume.densities.resize(std::min(voxels, done + piece_bytes));
      if (!fill(std::span(volume.densities).subspan(done))) {
        fail(offset_, fmt::format("the file ends after {} of its {} voxels", offset_ - header_bytes,
                                  voxels));
      }
    }
    if (std::fgetc(file_) != EOF) {
      fail(offset_, fmt::format("the file goes on after its {} voxels", voxels));
    }
    return volume;
  }

 private:
  Extent read_header() {
    if (!fill(header_)) {
      fail(offset_, fmt::format("the file ends inside its {}-byte header", header_bytes));
    }
    big_endian_ = header_[0] == 0;
    if (header_[0] == 0x1F && header_[1] == 0x8B) fail(0, "this is gzip data: unpack it first");
    if (number(0, 2) != 1) fail(0, "this is not a .den file: it does not start with version 1");

    const Extent extent{side(0), side(1), side(2)};
    const std::string shape = fmt::format("{} x {} x {}", extent.x, extent.y, extent.z);
    if (extent.voxels() > most_voxels) {
      fail(lengths_offset, fmt::format("{} is over the limit of {} voxels", shape, most_voxels));
    }
    if (const std::uint32_t count = number(count_offset, 4); count != extent.voxels()) {
      fail(count_offset, fmt::format("the voxel count is {}, which is not {}", count, shape));
    }
    return extent;
  }

  int side(int axis) const {
    const std::size_t offset = lengths_offset + 2 * axis;
    const int length = number(offset, 2);
    if (length < least_side || length > most_side) {
      fail(offset, fmt::format("the length along {} must be from {} to {}, not {}", "xyz"[axis],
                               least_side, most_side, length));
    }
    return length;
  }

  std::uint32_t number(std::size_t offset, int bytes) const {
    std::uint32_t value = 0;
    for (int byte = 0; byte < bytes; ++byte) {
      value = value << 8 | header_[offset + (big_endian_ ? byte : bytes - 1 - byte)];
    }
    return value;
  }

  bool fill(std::span<std::uint8_t> bytes) {
    const std::size_t count = std::fread(bytes.data(), 1, bytes.size(), file_);
    offset_ += count;
    if (std::ferror(file_)) fail(offset_, std::strerror(errno));
    return count == bytes.size();
  }

  [[noreturn]] void fail(std::size_t offset, std::string_view message) const {
    throw splash::InputError(fmt::format("{}: offset {}: {}", name_, offset, message));
  }

  std::FILE* file_;
  const std::string& name_;
  std::size_t offset_ = 0;
  std::uint8_t header_[header_bytes]{};
  bool big_endian_ = false;
};

}  // namespace

Volume read_den(std::FILE* file, const std::string& name) { return DenReader(file, name).read(); }

Volume read_den(const std::string& path) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rb"), close);
  if (!file) throw splash::InputError(fmt::format("{}: {}", path, std::strerror(errno)));
  return read_den(file.get(), path);
}

std::vector<std::byte> encode_den(const Volume& volume) {
  std::vector<std::byte> bytes;
  const auto put = [&](std::size_t value, int size) {
    for (int byte = 0; byte < size; ++byte) bytes.push_back(std::byte(value >> 8 * byte & 0xFF));
  };
  const int lengths[] = {volume.extent.x, volume.extent.y, volume.extent.z};
  put(1, 2);
  // The minima, maxima and lengths of the original, the extracted and the stored volume.
  for (int stage = 0; stage < 3; ++stage) {
    put(0, 6);
    for (const int length : lengths) put(length - 1, 2);
    for (const int length : lengths) put(length, 2);
  }
  put(0, 2);  // not warped
  put(volume.extent.voxels(), 4);
  for (const std::uint8_t density : volume.densities) put(density, 1);
  return bytes;
}

}  // namespace volrend
