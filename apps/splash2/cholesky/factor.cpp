// The parallel factorisation. Only a piece's owner writes it, and others read it once it is
// finished.
#include <utility>
#include <vector>

#include "blocks.hpp"
#include "cholesky.hpp"

namespace splash::cholesky {
namespace {

/// The workers that need a piece, each once.
class Readers {
 public:
  explicit Readers(int workers) : listed_(workers) {}

  std::span<const int> of(const Plan& plan, const auto& piece) {
    for (const int worker : list_) listed_[worker] = 0;
    list_.clear();
    plan.for_each_reader(piece, [&](int worker) {
      if (std::exchange(listed_[worker], 1) == 0) list_.push_back(worker);
    });
    return list_;
  }

 private:
  std::vector<char> listed_;
  std::vector<int> list_;
};

class Worker {
 public:
  /// Also touches all that the worker owns, which makes its node the home.
  Worker(Problem& problem, int id)
      : plan_(problem.plan),
        inboxes_(problem.inboxes),
        id_(id),
        updater_(problem.cache_bytes),
        readers_(problem.team.size()),
        outstanding_(plan_.blocks.size()),
        received_(plan_.blocks.size()) {
    inboxes_[id].open();
    for (const Block& block : plan_.blocks) {
      if (block.owner != id) continue;
      assemble(plan_, block);
      outstanding_[plan_.index_of(block)] = block.updates;
      if (!plan_.in_domain(block)) ++unfinished_;
    }
    for (const Domain& domain : plan_.domains) {
      const Dense square = plan_.values_of(domain);
      if (domain.owner == id) std::fill_n(square.data, square.rows * square.columns, 0.0);
    }
  }

  PhaseTimes run() {
    Stopwatch watch;
    for (Index index = 0; index < std::ssize(plan_.domains); ++index) {
      if (plan_.domains[index].owner != id_) continue;
      factor_domain(plan_.domains[index]);
      announce(plan_.domains[index], {Message::domain, index});
    }
    watch.lap(in_domains);
    for (const Panel& panel : plan_.panels) {
      const Block& corner = plan_.blocks[panel.first_block];
      if (corner.owner == id_ && !plan_.in_domain(corner)) finish_if_ready(corner);
    }
    for (std::size_t taken = 0; unfinished_ > 0;) {
      watch.lap(in_blocks);
      const std::span<const Message> messages = inboxes_[id_].wait(taken);
      watch.lap(waiting);
      taken += messages.size();
      for (const Message message : messages) receive(message);
    }
    watch.lap(in_blocks);
    return watch.times();
  }

 private:
  Piece piece_of(const Block& block) const {
    const Panel& panel = plan_.panels[block.panel];
    // A panel's first rows are its own columns.
    const Index corner_rows = plan_.blocks[panel.first_block].first_row;
    return {plan_.values_of(block), plan_.rows_of(block),
            plan_.rows.subspan(corner_rows, panel.width)};
  }
  Piece piece_of(const Domain& domain) const {
    return {plan_.values_of(domain), plan_.rows_of(domain), plan_.rows_of(domain)};
  }

  /// Left-looking: each panel in turn takes the updates of the earlier ones that have rows in it.
  /// A finished panel waits in the list of the next one that it updates.
  void factor_domain(const Domain& domain) {
    struct Source {
      Index block;
      std::int64_t next_row;
    };
    std::vector<std::vector<Source>> sources(domain.end_panel - domain.first_panel);
    const auto pass_on = [&](Source source) {
      const Piece piece = piece_of(plan_.blocks[source.block]);
      if (source.next_row == std::ssize(piece.rows)) return;
      const Index next = plan_.panel_of_column[piece.rows[source.next_row]];
      if (next < domain.end_panel) {
        sources[next - domain.first_panel].push_back(source);
        return;
      }
      // The remaining rows lie outside the domain.
      for (std::int64_t row = source.next_row; row < std::ssize(piece.rows);) {
        row = update_from(piece_of(domain), piece, row);
      }
    };
    for (Index index = domain.first_panel; index < domain.end_panel; ++index) {
      const Panel& panel = plan_.panels[index];
      const Piece target = piece_of(plan_.blocks[panel.first_block]);
      for (const Source source : std::exchange(sources[index - domain.first_panel], {})) {
        const Piece piece = piece_of(plan_.blocks[source.block]);
        pass_on({source.block, update_from(target, piece, source.next_row)});
      }
      factor_panel(target.values);
      pass_on({panel.first_block, panel.width});
    }
  }

  /// Updates the columns that match one run of the source's rows. Returns the end of that run.
  std::int64_t update_from(const Piece& target, const Piece& source, std::int64_t first_row) {
    const std::int64_t end = plan_.end_of_run(source.rows, first_row);
    updater_.subtract_product(target, source.band({first_row, std::ssize(source.rows)}),
                              source.band({first_row, end}));
    return end;
  }

  void announce(const auto& piece, Message message) {
    for (const int reader : readers_.of(plan_, piece)) inboxes_[reader].post(message);
  }

  void receive(Message message) {
    if (message.kind == Message::domain) {
      add_square(plan_.domains[message.index]);
      return;
    }
    const Block& block = plan_.blocks[message.index];
    received_[message.index] = true;
    for (const Block& other : plan_.blocks_of(plan_.panels[block.panel]).subspan(1)) {
      if (block.on_diagonal()) {
        if (other.owner == id_) finish_if_ready(other);
      } else if (received_[plan_.index_of(other)]) {
        // Whichever of a pair arrives second brings about its product.
        const auto [upper, lower] = std::minmax({&block, &other});
        multiply(*lower, *upper);
      }
    }
  }

  void add_square(const Domain& domain) {
    plan_.for_each_target(domain, [&](const Block& target, Range down, Range across) {
      if (target.owner != id_) return;
      updater_.add(piece_of(target), piece_of(domain).part(down, across));
      count_update(target);
    });
  }

  void multiply(const Block& lower, const Block& upper) {
    if (plan_.owner_at(lower.row_panel, upper.row_panel) != id_) return;
    const Block& target = plan_.block_at(lower.row_panel, upper.row_panel);
    updater_.subtract_product(piece_of(target), piece_of(lower), piece_of(upper));
    count_update(target);
  }

  void count_update(const Block& block) {
    --outstanding_[plan_.index_of(block)];
    finish_if_ready(block);
  }

  /// A block is ready when it has had all its updates and, unless it is the diagonal one, when that
  /// has arrived. This is called after each of those events, so just once with both true.
  void finish_if_ready(const Block& block) {
    const Index index = plan_.index_of(block);
    const Index corner = plan_.panels[block.panel].first_block;
    if (outstanding_[index] > 0 || (index != corner && !received_[corner])) return;
    if (index == corner) {
      factor_panel(plan_.values_of(block));
    } else {
      divide_by_corner(plan_.values_of(block), plan_.values_of(plan_.blocks[corner]));
    }
    --unfinished_;
    announce(block, {Message::block, index});
  }

  Plan plan_;
  std::span<Inbox> inboxes_;
  int id_;
  Updater updater_;
  Readers readers_;
  /// For each of this worker's blocks, the updates still to come.
  std::vector<Index> outstanding_;
  std::vector<bool> received_;
  std::int64_t unfinished_ = 0;
};

}  // namespace

std::span<Inbox> make_inboxes(const Plan& plan, int workers) {
  std::vector<std::size_t> capacity(workers);
  Readers readers(workers);
  const auto count = [&](const auto& pieces) {
    for (const auto& piece : pieces) {
      for (const int reader : readers.of(plan, piece)) ++capacity[reader];
    }
  };
  count(plan.domains);
  count(plan.blocks);
  auto* inboxes = edgedsm::allocate<Inbox>(workers, "inboxes");
  for (int worker = 0; worker < workers; ++worker) new (&inboxes[worker]) Inbox(capacity[worker]);
  return {inboxes, inboxes + workers};
}

void assemble(const Plan& plan, const Block& block) {
  const Dense values = plan.values_of(block);
  const auto rows = plan.rows_of(block);
  std::fill_n(values.data, values.rows * values.columns, 0.0);
  for (Index offset = 0; offset < values.columns; ++offset) {
    const Index column = plan.panels[block.panel].first_column + offset;
    const auto end = plan.input_rows.begin() + plan.input_starts[column + 1];
    auto entry =
        std::lower_bound(plan.input_rows.begin() + plan.input_starts[column], end, rows[0]);
    for (; entry != end && *entry <= rows.back(); ++entry) {
      const auto place = std::lower_bound(rows.begin(), rows.end(), *entry) - rows.begin();
      values(place, offset) = *entry == column ? plan.diagonal : off_diagonal_value;
    }
  }
}

void factor(Problem& problem, int worker) {
  Worker self(problem, worker);
  problem.team.begin_timed_part(worker);
  const PhaseTimes times = self.run();
  problem.team.end_timed_part(worker);
  problem.times[worker] = times;
}

}  // namespace splash::cholesky
