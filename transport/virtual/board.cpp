#include "virtual/board.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include <stdexcept>

#include "virtual/journal.hpp"
#include "virtual/wire.hpp"

namespace multiedge::virtual_time {
namespace {

constexpr std::uint32_t has_sleepers = 1;

std::uint32_t lock_word_of(std::size_t holder) {
  return static_cast<std::uint32_t>(holder + 1) * 2;
}

std::size_t whole_pages(std::size_t bytes) {
  constexpr std::size_t largest_page = 65536;
  return (bytes + largest_page - 1) / largest_page * largest_page;
}

int sized(int descriptor, std::size_t bytes) {
  checked(ftruncate(descriptor, static_cast<off_t>(bytes)), "cannot size virtual time's memory");
  return descriptor;
}

Plan read_plan(int descriptor) {
  Plan plan;
  if (pread(descriptor, &plan, sizeof plan, 0) != sizeof plan) {
    throw std::runtime_error(std::string(board_variable) +
                             " is not the launcher's descriptor; a wrapper must leave it open");
  }
  return plan;
}

}  // namespace

Board::Layout::Layout(const Plan& plan)
    : nodes(whole_pages(sizeof(Books))),
      node_bytes(whole_pages(sizeof(NodeRecord) + NodeRecord::max_threads * sizeof(ThreadRecord))),
      ports(nodes + plan.nodes * node_bytes),
      port_bytes(whole_pages(Wire::port_bytes(plan))),
      journal(ports + plan.nodes * plan.links * port_bytes),
      bytes(journal + Journal::max_bytes) {}

Board::Board(const Plan& plan)
    : file_(memfd_create("virtual-time", 0), "cannot make virtual time's memory"),
      layout_(plan),
      memory_(layout_.bytes, "cannot map virtual time's memory",
              sized(file_.get(), layout_.bytes)) {
  Books& made = *new (memory_.data()) Books{.plan = plan, .floor = plan.start};
  made.earliest.fill(never);
  made.wanted.fill(never);
  for (std::size_t number = 0; number < plan.nodes; ++number) {
    NodeRecord& record = *new (&node(number)) NodeRecord;
    // A link's source has the link's number.
    for (std::size_t link = 0; link < plan.links; ++link) record.sources[link].used = true;
  }
}

Board::Board(int descriptor)
    : file_(descriptor, "cannot open virtual time's memory"),
      layout_(read_plan(descriptor)),
      memory_(layout_.bytes, "cannot map virtual time's memory", descriptor) {
  fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  // A core dump would fill in all that is sparse.
  madvise(memory_.data(), layout_.bytes, MADV_DONTDUMP);
}

NodeRecord& Board::node(std::size_t node) const {
  return *reinterpret_cast<NodeRecord*>(memory_.data() + layout_.nodes + node * layout_.node_bytes);
}

std::byte* Board::port_memory(std::size_t node, std::size_t link) const {
  return memory_.data() + layout_.ports + (node * plan().links + link) * layout_.port_bytes;
}

bool Board::try_lock(std::size_t holder) const {
  std::uint32_t free = 0;
  return books().lock.compare_exchange_strong(free, lock_word_of(holder));
}

void Board::lock(std::size_t holder) const {
  std::atomic<std::uint32_t>& word = books().lock;
  // It is held for about a microsecond, unless the host has stopped its holder.
  for (int tries = 0; tries < 400; ++tries, pause_processor()) {
    if (word.load(std::memory_order_relaxed) == 0 && try_lock(holder)) return;
  }
  for (std::uint32_t seen = word.load();; seen = word.load()) {
    const std::uint32_t next = (seen == 0 ? lock_word_of(holder) : seen) | has_sleepers;
    if (!word.compare_exchange_strong(seen, next)) continue;
    if (seen == 0) return;
    // The sleeper that an unlock wakes may be killed before it passes the wake-up on.
    sleep_on(word, next, 50ms);
  }
}

void Board::unlock() const {
  if ((books().lock.exchange(0) & has_sleepers) != 0) wake_sleeper(books().lock);
}

void Board::break_lock(std::size_t holder) const {
  if ((books().lock.load() & ~has_sleepers) == lock_word_of(holder)) unlock();
}

bool sleep_on(std::atomic<std::uint32_t>& word, std::uint32_t value, Time patience) {
  const timespec limit{patience / 1s, (patience % 1s).count()};
  return syscall(SYS_futex, &word, FUTEX_WAIT, value, patience == never ? nullptr : &limit) == 0 ||
         errno != ETIMEDOUT;
}

void wake_sleeper(std::atomic<std::uint32_t>& word) { syscall(SYS_futex, &word, FUTEX_WAKE, 1); }

}  // namespace multiedge::virtual_time
