#include "plan.hpp"

#include <fmt/core.h>

#include <numeric>
#include <vector>

namespace splash::cholesky {
namespace {

constexpr std::int64_t most_blocks = 1 << 24;
constexpr double most_block_products = 4e9;

template <class T>
std::span<T> shared_copy(const std::vector<T>& items, const char* name) {
  T* copy = edgedsm::allocate<T>(std::max<std::size_t>(items.size(), 1), name);
  std::copy(items.begin(), items.end(), copy);
  return {copy, items.size()};
}

/// Gives each piece its offset, in pages that hold only its owner's pieces. Returns the total.
template <class Piece, class Size>
std::int64_t lay_out(std::vector<Piece>& pieces, int workers, Size size_of) {
  std::vector<std::int64_t> next(workers + 1);
  for (const Piece& piece : pieces) next[piece.owner + 1] += size_of(piece);
  for (int worker = 0; worker < workers; ++worker) {
    next[worker + 1] = fill_pages<double>(next[worker] + next[worker + 1]);
  }
  for (Piece& piece : pieces) {
    piece.offset = next[piece.owner];
    next[piece.owner] += size_of(piece);
  }
  return next.back();
}

class Planner {
 public:
  Planner(const Analysis& analysis, int workers)
      : analysis_(analysis),
        supernodes_(analysis.supernodes),
        workers_(workers),
        plan_{.workers = WorkerGrid(workers), .rows = analysis.rows.items} {}

  Plan plan(Index panel_width) {
    choose_domains();
    cut_panels(panel_width);
    deal_domains();
    cut_blocks();
    count_updates();
    return share();
  }

 private:
  static constexpr int nobody = -1;

  /// A domain is a largest subtree with at most a small part of a worker's share of the work.
  void choose_domains() {
    subtree_work_.resize(supernodes_.size());
    double total = 0;
    for (Index index = 0; index < std::ssize(supernodes_); ++index) {
      const Supernode& supernode = supernodes_[index];
      for (Index column = 0; column < supernode.width; ++column) {
        const auto height = static_cast<double>(analysis_.rows[index].size() - column);
        subtree_work_[index] += height * height;
      }
      (supernode.parent == none ? total : subtree_work_[supernode.parent]) += subtree_work_[index];
    }
    most_domain_work_ = workers_ == 1 ? total : total / (8 * workers_);
  }

  bool in_domain(Index supernode) const {
    return supernode != none && subtree_work_[supernode] <= most_domain_work_;
  }

  /// Cuts each supernode into panels of nearly equal width, and finds each domain's run of them.
  void cut_panels(Index most_width) {
    Index shared_panels = 0;
    Index domain_begin = 0;
    for (Index index = 0; index < std::ssize(supernodes_); ++index) {
      const Supernode& supernode = supernodes_[index];
      const Index rows_begin = analysis_.rows.starts[index];
      const Index rows_end = analysis_.rows.starts[index + 1];
      const int parts = (supernode.width + most_width - 1) / most_width;
      for (int part = 0; part < parts; ++part) {
        const Range columns = slice(supernode.width, part, parts);
        panel_of_column_.insert(panel_of_column_.end(), columns.size(),
                                static_cast<Index>(panels_.size()));
        panels_.push_back(
            {.first_column = supernode.first_column + static_cast<Index>(columns.begin),
             .width = static_cast<Index>(columns.size()),
             .shared_place = in_domain(index) ? none : shared_panels++});
        panel_rows_.push_back({rows_begin + columns.begin, rows_end});
      }
      if (in_domain(supernode.parent)) continue;
      const auto end = static_cast<Index>(panels_.size());
      if (in_domain(index)) {
        const Index below = rows_begin + supernode.width;
        domains_.push_back({domain_begin, end, below, rows_end - below});
        domain_work_.push_back(subtree_work_[index]);
      }
      domain_begin = end;
    }
    plan_.panels = panels_;
    plan_.panel_of_column = panel_of_column_;
  }

  /// The heaviest first, each to the worker that has the least so far.
  void deal_domains() {
    std::vector<Index> order(domains_.size());
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(),
              [&](Index one, Index other) { return domain_work_[one] > domain_work_[other]; });
    std::vector<double> load(workers_);
    panel_owner_.resize(panels_.size(), nobody);
    for (const Index index : order) {
      Domain& domain = domains_[index];
      domain.owner = static_cast<int>(std::min_element(load.begin(), load.end()) - load.begin());
      load[domain.owner] += domain_work_[index];
      std::fill(panel_owner_.begin() + domain.first_panel, panel_owner_.begin() + domain.end_panel,
                domain.owner);
    }
  }

  void cut_blocks() {
    double products = 0;
    for (Index index = 0; index < std::ssize(panels_); ++index) {
      Panel& panel = panels_[index];
      const bool whole = panel.shared_place == none;
      const auto rows = plan_.rows.first(panel_rows_[index].end);
      panel.first_block = static_cast<Index>(blocks_.size());
      for (std::int64_t begin = panel_rows_[index].begin; begin < std::ssize(rows);) {
        const std::int64_t end = whole ? std::ssize(rows) : plan_.end_of_run(rows, begin);
        const Index row_panel = panel_of_column_[rows[begin]];
        products += static_cast<double>(std::ssize(blocks_) - panel.first_block);
        blocks_.push_back({index, row_panel, static_cast<Index>(begin),
                           static_cast<Index>(end - begin),
                           whole ? panel_owner_[index] : plan_.owner_at(row_panel, index)});
        begin = end;
      }
      panel.end_block = static_cast<Index>(blocks_.size());
      if (std::ssize(blocks_) > most_blocks || products > most_block_products) {
        throw InputError(fmt::format(
            "the factor would have over {} blocks or {:.0f} block products; use a larger -B",
            most_blocks, most_block_products));
      }
    }
    plan_.blocks = blocks_;
  }

  void count_updates() {
    const auto count = [&](const Block& target) { ++blocks_[plan_.index_of(target)].updates; };
    for (const Domain& domain : domains_) {
      plan_.for_each_target(domain, [&](const Block& target, Range, Range) { count(target); });
    }
    for (const Panel& panel : panels_) {
      for (Index upper = panel.first_block + 1; upper < panel.end_block; ++upper) {
        for (Index lower = upper; lower < panel.end_block; ++lower) {
          count(plan_.block_at(blocks_[lower].row_panel, blocks_[upper].row_panel));
        }
      }
    }
  }

  /// Until now the plan has viewed this object's private vectors.
  Plan share() {
    const std::size_t factor_size = lay_out(blocks_, workers_, [&](const Block& block) {
      return std::int64_t{block.height} * panels_[block.panel].width;
    });
    const std::size_t squares_size = lay_out(domains_, workers_, [](const Domain& domain) {
      return std::int64_t{domain.height} * domain.height;
    });
    require_memory(static_cast<double>(factor_size + squares_size) * sizeof(double));
    return {
        .workers = plan_.workers,
        .input_starts = shared_copy(analysis_.pattern.starts, "input columns"),
        .input_rows = shared_copy(analysis_.pattern.items, "input rows"),
        .diagonal = diagonal_value(analysis_.pattern),
        .rows = shared_copy(analysis_.rows.items, "factor rows"),
        .panel_of_column = shared_copy(panel_of_column_, "panel of column"),
        .panels = shared_copy(panels_, "panels"),
        .blocks = shared_copy(blocks_, "blocks"),
        .domains = shared_copy(domains_, "domains"),
        .factor = {edgedsm::allocate<double>(factor_size, "factor"), factor_size},
        .squares = {edgedsm::allocate<double>(squares_size + 1, "domain updates"), squares_size}};
  }

  const Analysis& analysis_;
  const std::vector<Supernode>& supernodes_;
  int workers_;
  Plan plan_;
  std::vector<double> subtree_work_;
  double most_domain_work_ = 0;
  std::vector<Domain> domains_;
  std::vector<double> domain_work_;
  std::vector<Panel> panels_;
  std::vector<Range> panel_rows_;
  std::vector<int> panel_owner_;
  std::vector<Index> panel_of_column_;
  std::vector<Block> blocks_;
};

}  // namespace

Plan make_plan(const Analysis& analysis, Index panel_width, int workers) {
  return Planner(analysis, workers).plan(panel_width);
}

}  // namespace splash::cholesky
