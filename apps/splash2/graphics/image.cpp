#include "image.hpp"

#include <fmt/core.h>
#include <png.h>
#include <tiffio.h>

#include <cerrno>
#include <cstring>
#include <memory>

#include "file.hpp"
#include "input_error.hpp"

namespace graphics {

void write_png(const std::string& path, const Image& image) {
  png_image header{};
  header.version = PNG_IMAGE_VERSION;
  header.width = image.width;
  header.height = image.height;
  header.format = image.channels == Channels::grey ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB;
  // Encoded in memory, because libpng deletes a file that it fails to write, even a device.
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(header);
  std::vector<std::byte> encoded(size);
  if (!png_image_write_to_memory(&header, encoded.data(), &size, 0, image.samples.data(), 0,
                                 nullptr)) {
    throw std::runtime_error(fmt::format("cannot encode {}: {}", path, +header.message));
  }
  write_file(path, std::span(encoded).first(size));
}

void write_tiff(const std::string& path, const Image& image) {
  TIFFSetErrorHandler(nullptr);
  const std::unique_ptr<TIFF, void (*)(TIFF*)> file(TIFFOpen(path.c_str(), "w"), TIFFClose);
  const auto require = [&](bool succeeded) {
    if (succeeded) return;
    throw splash::InputError(fmt::format("cannot write {}: {}", path, std::strerror(errno)));
  };
  require(file != nullptr);
  TIFFSetField(file.get(), TIFFTAG_IMAGEWIDTH, image.width);
  TIFFSetField(file.get(), TIFFTAG_IMAGELENGTH, image.height);
  TIFFSetField(file.get(), TIFFTAG_ROWSPERSTRIP, image.height);
  TIFFSetField(file.get(), TIFFTAG_BITSPERSAMPLE, 8);
  TIFFSetField(file.get(), TIFFTAG_SAMPLESPERPIXEL, static_cast<int>(image.channels));
  TIFFSetField(file.get(), TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
  TIFFSetField(file.get(), TIFFTAG_PHOTOMETRIC,
               image.channels == Channels::grey ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB);
  std::vector<std::uint8_t> strip = image.samples;  // libtiff may alter what it is given
  require(TIFFWriteEncodedStrip(file.get(), 0, strip.data(), std::ssize(strip)) >= 0);
  require(TIFFFlush(file.get()) == 1);
}

}  // namespace graphics
