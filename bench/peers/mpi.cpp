// netbench's ping-pong and one-way on MPI, with the same bytes and the same check of each.
// Bytes go from rank 0 to rank 1.
#include <fmt/core.h>
#include <mpi.h>

#include <array>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "common/options.hpp"
#include "common/payload.hpp"
#include "common/printer.hpp"
#include "common/timing.hpp"

namespace bench {
namespace {

enum Tag : int { data_tag, control_tag };

void tell(int rank, std::uint64_t count) {
  MPI_Send(&count, 1, MPI_UINT64_T, rank, control_tag, MPI_COMM_WORLD);
}

std::uint64_t hear(int rank) {
  std::uint64_t count = 0;
  MPI_Recv(&count, 1, MPI_UINT64_T, rank, control_tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return count;
}

/// Memory that both ranks may reach, in one passive epoch that lasts as long as it does.
class Window {
 public:
  explicit Window(std::size_t bytes) : pages_(bytes) {
    MPI_Win_create(pages_.bytes().data(), static_cast<MPI_Aint>(bytes), 1, MPI_INFO_NULL,
                   MPI_COMM_WORLD, &handle_);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, handle_);
  }
  /// Not in a destructor: it is collective, and a rank that throws must reach MPI_Abort.
  void close() {
    MPI_Win_unlock_all(handle_);
    MPI_Win_free(&handle_);
  }

  MPI_Win handle() const { return handle_; }
  std::span<std::byte> bytes() const { return pages_.bytes(); }

 private:
  Pages pages_;
  MPI_Win handle_{};
};

/// One rank's part in one run of one size. The rank that issues keeps the time.
class Round {
 public:
  Round(int rank, const Window& pattern, const Window& ring, const Layout& layout, bool streams)
      : rank_(rank),
        pattern_(pattern),
        ring_(ring),
        layout_(layout),
        streams_(streams),
        bytes_(static_cast<int>(layout.bytes())),
        batch_(layout.ring_operations() / batches) {}

  Measurement run(const std::string& operation, double seconds) {
    std::memset(ring_.bytes().data(), 0, layout_.ring_bytes());
    MPI_Win_sync(ring_.handle());
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = now();
    deadline_ = start + seconds;
    const bool issues = rank_ == (operation == "get" ? 1 : 0);
    if (operation == "get") {
      if (issues) get();
    } else if (operation == "send" && !streams_) {
      issues ? ping() : pong();
    } else {
      issues ? push(operation == "put") : take(operation == "put");
    }
    std::array<double, 4> found{static_cast<double>(operations_), now() - start,
                                latencies_.quantile_us(0.5), latencies_.quantile_us(0.99)};
    MPI_Bcast(found.data(), found.size(), MPI_DOUBLE, operation == "get" ? 1 : 0, MPI_COMM_WORLD);
    Measurement measurement{operation, layout_.bytes(), static_cast<std::uint64_t>(found[0]),
                            found[1], true};
    if (!streams_) {
      measurement.figures = {{"latency_us", found[2], "median us"},
                             {"latency_p99_us", found[3], "p99 us"}};
    }
    return measurement;
  }

 private:
  static constexpr std::uint64_t batches = 4;

  const std::byte* source(std::uint64_t operation) const {
    return &pattern_.bytes()[layout_.source(rank_, operation)];
  }
  std::byte* target(std::uint64_t operation) const {
    return &ring_.bytes()[layout_.target(operation)];
  }
  void check(std::uint64_t first, std::uint64_t end) const {
    layout_.check(pattern_.bytes(), ring_.bytes(), 1 - rank_, first, end);
  }

  /// A batch of one-sided operations. Outside a stream each is flushed, and so is a round trip.
  template <class Issue>
  void one_sided_batch(const Window& window, const Issue& issue) {
    for (const std::uint64_t end = operations_ + batch_; operations_ < end; ++operations_) {
      const double start = streams_ ? 0 : now();
      issue(operations_);
      if (streams_) continue;
      MPI_Win_flush(1 - rank_, window.handle());
      latencies_.add((now() - start) / 2);
    }
    if (streams_) MPI_Win_flush(1 - rank_, window.handle());
  }

  /// Up to `most_requests` sends or receives are posted at once.
  template <class Post>
  void two_sided_batch(const Post& post) {
    constexpr int most_requests = 64;
    std::array<MPI_Request, most_requests> requests{};
    for (const std::uint64_t end = operations_ + batch_; operations_ < end;) {
      int posted = 0;
      while (posted < most_requests && operations_ < end) post(operations_++, &requests[posted++]);
      MPI_Waitall(posted, requests.data(), MPI_STATUSES_IGNORE);
    }
  }

  /// Rank 0 announces each batch: after it when it is put, and before it when it is sent.
  void push(bool puts) {
    std::uint64_t checked = 0;
    do {
      while (operations_ + batch_ > checked + layout_.ring_operations()) checked = hear(1);
      if (puts) {
        one_sided_batch(ring_, [&](std::uint64_t operation) {
          MPI_Put(source(operation), bytes_, MPI_BYTE, 1,
                  static_cast<MPI_Aint>(layout_.target(operation)), bytes_, MPI_BYTE,
                  ring_.handle());
        });
        tell(1, operations_);
      } else {
        tell(1, operations_ + batch_);
        two_sided_batch([&](std::uint64_t operation, MPI_Request* request) {
          MPI_Isend(source(operation), bytes_, MPI_BYTE, 1, data_tag, MPI_COMM_WORLD, request);
        });
      }
    } while (now() < deadline_);
    tell(1, 0);
    while (checked < operations_) checked = hear(1);
  }

  void take(bool puts) {
    while (const std::uint64_t end = hear(0)) {
      if (puts) {
        MPI_Win_sync(ring_.handle());
      } else {
        two_sided_batch([&](std::uint64_t operation, MPI_Request* request) {
          MPI_Irecv(target(operation), bytes_, MPI_BYTE, 0, data_tag, MPI_COMM_WORLD, request);
        });
      }
      check(end - batch_, end);
      tell(0, end);
    }
  }

  void get() {
    do {
      one_sided_batch(pattern_, [&](std::uint64_t operation) {
        MPI_Get(target(operation), bytes_, MPI_BYTE, 0,
                static_cast<MPI_Aint>(layout_.source(0, operation)), bytes_, MPI_BYTE,
                pattern_.handle());
      });
      // Over two links, Open MPI 4.1's flush can return before the last bytes of a get are here.
      MPI_Win_flush_local(0, pattern_.handle());
      check(operations_ - batch_, operations_);
    } while (now() < deadline_);
  }

  void ping() {
    std::uint64_t trips = 0;
    for (double start = now(); trips == 0 || start < deadline_; ++trips) {
      MPI_Send(source(trips), bytes_, MPI_BYTE, 1, data_tag, MPI_COMM_WORLD);
      if (trips > 0) check(trips - 1, trips);
      MPI_Recv(target(trips), bytes_, MPI_BYTE, 1, data_tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      const double end = now();
      latencies_.add((end - std::exchange(start, end)) / 2);
    }
    check(trips - 1, trips);
    MPI_Send(nullptr, 0, MPI_BYTE, 1, control_tag, MPI_COMM_WORLD);
    operations_ = 2 * trips;
  }

  void pong() {
    for (std::uint64_t trip = 0;; ++trip) {
      MPI_Status status{};
      MPI_Recv(target(trip), bytes_, MPI_BYTE, 0, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
      if (status.MPI_TAG == control_tag) return;
      MPI_Send(source(trip), bytes_, MPI_BYTE, 0, data_tag, MPI_COMM_WORLD);
      check(trip, trip + 1);
    }
  }

  int rank_;
  const Window& pattern_;
  const Window& ring_;
  const Layout& layout_;
  bool streams_;
  int bytes_;
  std::uint64_t batch_;
  double deadline_ = 0;
  std::uint64_t operations_ = 0;
  Samples latencies_;
};

void run(int rank, int argc, char** argv) {
  std::string operation = "put";
  const Usage usage{"mpi",
                    "Measures MPI between two ranks, and checks every byte.",
                    {"ping-pong", "one-way"},
                    {multiedge::Setting::choice("op", operation, {"put", "get", "send"},
                                                "MPI_Put, MPI_Get, or send and receive")}};
  Options options;
  if (!options.parse(usage, argc, argv, rank == 0)) return;
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ranks != 2) throw std::invalid_argument(fmt::format("it needs 2 ranks, not {}", ranks));

  bind_to_cpu(rank);
  const Room room(options.sizes, 0);
  Window pattern(room.pattern_bytes);
  Window ring(room.ring_bytes);
  fill_pattern(pattern.bytes());
  MPI_Win_sync(pattern.handle());
  Printer printer(options);
  for (const std::size_t bytes : options.sizes) {
    const Layout layout(bytes, 0);
    const auto play = [&](double seconds) {
      return Round(rank, pattern, ring, layout, options.mode == "one-way").run(operation, seconds);
    };
    play(warm_up_seconds(options.seconds));
    const Measurement measurement = play(options.seconds);
    if (rank == 0) printer.print(measurement);
  }
  ring.close();
  pattern.close();
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  try {
    bench::run(rank, argc, argv);
  } catch (const std::exception& error) {
    fmt::print(stderr, "mpi: rank {}: {}\n", rank, error.what());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
}
