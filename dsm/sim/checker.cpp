#include "sim/checker.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/failure.hpp"

namespace edgedsm::simulated {

Checker::Checker(Fibers& fibers, std::size_t page_bytes, std::size_t pages, std::size_t threads,
                 StepCounts& steps)
    : fibers_(fibers),
      page_bytes_(page_bytes),
      steps_(steps),
      truth_(pages * page_bytes),
      last_writes_(truth_.size()),
      clocks_(threads, VectorClock(threads)) {
  follows_pages_ = true;
  entries_.reserve(1 << 14);
  for (std::size_t thread = 0; thread < threads; ++thread) clocks_[thread][thread] = 1;
}

void Checker::release(std::size_t thread, VectorClock& object) {
  object.resize(clocks_.size());
  std::ranges::transform(object, clocks_[thread], object.begin(), std::ranges::max);
  ++clocks_[thread][thread];
}

void Checker::acquire(std::size_t thread, const VectorClock& object) {
  std::ranges::transform(object, clocks_[thread], clocks_[thread].begin(), std::ranges::max);
}

void Checker::wrote(std::size_t offset, ConstBytes bytes) {
  log_access("stores", offset, bytes);
  std::ranges::copy(bytes, &truth_[offset]);
  std::fill_n(&last_writes_[offset], bytes.size(), LastWrite{});
}

void Checker::wrote(std::size_t thread, std::size_t offset, ConstBytes bytes) {
  wrote(offset, bytes);
  std::fill_n(&last_writes_[offset], bytes.size(),
              LastWrite{clocks_[thread][thread], static_cast<std::uint8_t>(thread)});
}

void Checker::read(std::size_t offset, ConstBytes bytes) {
  log_access("loads", offset, bytes);
  const auto [got, right] = std::ranges::mismatch(bytes, truth().subspan(offset));
  if (got == bytes.end()) return;
  const std::size_t at = offset + (got - bytes.begin());
  fail_with("a stale read: byte {} of page {} is {} on node {}, and its last write stored {}",
            at % page_bytes_, at / page_bytes_, static_cast<int>(*got),
            index(fibers_.current().node), static_cast<int>(*right));
}

void Checker::read(std::size_t thread, std::size_t offset, ConstBytes bytes) {
  for (const LastWrite write : std::span(last_writes_).subspan(offset, bytes.size())) {
    if (write.thread == nobody || write.clock <= clocks_[thread][write.thread]) continue;
    log_access("loads", offset, bytes);
    fail_with("synchronisation let thread {} read page {} beside a write of thread {}", thread,
              offset / page_bytes_, write.thread);
  }
  read(offset, bytes);
}

Checker::Entry& Checker::log(Page page, std::string_view step) {
  const Fiber& fiber = fibers_.current();
  return entries_.emplace_back(
      Entry{fibers_.now(), page, fiber.node, static_cast<std::int16_t>(fiber.thread.worker), step});
}

void Checker::log_access(std::string_view step, std::size_t offset, ConstBytes bytes) {
  Entry& entry = log(page_at(offset / page_bytes_), step);
  entry.offset = offset % page_bytes_;
  entry.bytes = bytes.size();
  entry.first = bytes[0];
}

void Checker::on_page_step(Page page, std::string_view step, std::string_view detail) {
  log(page, step).detail = detail;
  ++steps_[{step.data(), detail.data()}];
}

std::string Checker::history() const {
  if (entries_.empty()) return {};
  const Page page = entries_.back().page;
  std::string text = fmt::format("the history of page {}:\n", index(page));
  for (const Entry& entry : entries_) {
    if (entry.page != page) continue;
    text += fmt::format("{:12.3f} us  node {:2} {:10} {}",
                        (entry.at - entries_[0].at).count() / 1e3, index(entry.node),
                        entry.worker < 0 ? "" : fmt::format("worker {}", entry.worker), entry.step);
    if (!entry.detail.empty()) text += fmt::format(" -> {}", entry.detail);
    if (entry.bytes != 0) {
      text += fmt::format(" {} in bytes {} to {}", static_cast<int>(entry.first), entry.offset,
                          entry.offset + entry.bytes - 1);
    }
    text += '\n';
  }
  return text;
}

std::uint64_t Checker::total(std::string_view name) const {
  const auto found = counters_.find(name);
  return found == counters_.end() ? 0 : found->second.value();
}

}  // namespace edgedsm::simulated
