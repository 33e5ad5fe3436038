// Any bytes as a frame: as they are, and with the length and checksum made right.
#include <cstdlib>
#include <vector>

#include "node/stores.hpp"

namespace {

using namespace multiedge;

void require(bool holds) {
  if (!holds) std::abort();
}

/// Targets are exactly as long as the payload is said to reach, so a store beyond that is caught.
void apply_sparse(ConstBytes payload) {
  constexpr std::uint64_t longest_bytes = 1 << 16;
  if (const auto reach = wire::scatter_reach(payload); reach && *reach <= longest_bytes) {
    std::vector<std::byte> target(*reach);
    store_scatter(target.data(), payload);
  }
  if (const auto reach = wire::masked_reach(payload); reach && *reach != 0) {
    std::vector<std::byte> target(*reach);
    std::vector<std::byte> portable(*reach);
    store_masked(target.data(), payload);
    store_masked_portable(portable.data(), payload);
    require(target == portable);
  }
}

void examine(ConstBytes bytes) {
  const auto frame = wire::decode(bytes);
  if (!frame) return;
  if (frame->header.kind == wire::Kind::report) {
    wire::Report report;
    if (!report.decode(frame->body)) return;
    std::vector<std::byte> again(report.encoded_bytes());
    report.encode(again.data());
    require(again.size() <= frame->body.size() && report.decode(again));
    return;
  }
  wire::Record record;
  ConstBytes payload;
  std::size_t walked = 0;
  for (wire::Records records(frame->body); records.next(record, payload);) {
    walked += sizeof record + payload.size();
    apply_sparse(payload);
  }
  require(walked == frame->body.size());
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const ConstBytes input = std::as_bytes(std::span(data, size));
  examine(input);
  if (size < sizeof(wire::Header) || size > wire::max_frame_bytes) return 0;
  auto header = wire::load<wire::Header>(input.data());
  header.magic = wire::magic;
  header.version = wire::version;
  wire::seal(header, input.subspan(sizeof header), {});
  std::vector<std::byte> sealed(input.begin(), input.end());
  wire::put(sealed.data(), wire::bytes_of(header));
  examine(sealed);
  return 0;
}
