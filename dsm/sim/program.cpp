#include "sim/program.hpp"

#include <algorithm>

namespace edgedsm::simulated {
namespace {

using Does = Step::Kind;

/// How a cell may be used in one phase.
struct Rule {
  enum class Kind : std::uint8_t { owned, read_only, locked, counter };
  Kind kind;
  /// The owner, or the lock.
  std::size_t holder = 0;
  bool operator==(const Rule&) const = default;
};

class Writer {
 public:
  Writer(Program& program, const Scenario& scenario, std::uint64_t seed)
      : program_(program),
        scenario_(scenario),
        layout_(scenario.layout),
        team_(scenario.team),
        random_(seed) {}

  void write() {
    lay_out_cells();
    program_.locks.resize(random_.among({1, 1, 2, 3, 6}));
    for (Lock& lock : program_.locks) {
      if (random_.chance(scenario_.has_plain_flags ? 0.5 : 0.08)) lock.spin_word = take_word();
    }
    for (std::size_t cell = 0; cell < program_.cells.size(); ++cell) {
      if (random_.chance(0.3)) program_.set_up.push_back({Does::write, cell});
      program_.check_all.push_back({Does::read, cell});
    }
    const bool busy_home = scenario_.theme == Scenario::Theme::busy_home;
    const bool relays = scenario_.theme == Scenario::Theme::slow_diffs && random_.chance(0.5);
    if (busy_home) write_busy_home();
    const bool has_third_node = std::cmp_greater(team_, 2 * scenario_.threads_per_node);
    if (relays && scenario_.tuning.direct_diffs && has_third_node && random_.chance(0.4))
      write_late_diff_phase();
    for (std::size_t kinds = random_.among({1, 2, 2, 3}); !busy_home && kinds != 0; --kinds) {
      if (scenario_.theme == Scenario::Theme::anything) {
        write_phase();
      } else {
        relays ? write_relay_phase() : write_passing_phase();
      }
    }
    if (scenario_.allocates) write_heap_phase();
    if (busy_home || relays || random_.chance(0.5)) {
      for (Program::Script& script : program_.phases.emplace_back(team_)) {
        if (random_.chance(3.0 / team_)) script = program_.check_all;
      }
    }
    for (std::size_t teams = random_.among({1, 1, 1, 2}), number = 0; teams != 0; --teams) {
      std::vector<std::size_t>& phases =
          program_.teams.emplace_back(2 + random_.below(team_ > 8 ? 4 : 8));
      for (std::size_t& phase : phases)
        phase = (random_.chance(0.9) ? number++ : random_.next()) % program_.phases.size();
    }
    write_others();
  }

 private:
  // The last two words of each page are kept for synchronisation.
  void lay_out_cells() {
    for (std::size_t page = 0; page < layout_.static_pages; ++page) {
      const std::size_t start = page * layout_.page_bytes;
      first_cells_.push_back(program_.cells.size());
      std::size_t at = 0;
      if (random_.chance(0.1)) program_.cells.push_back({start, at = 64});
      for (std::size_t count = 2 + random_.below(4); count != 0; --count) {
        const std::size_t bytes = random_.among({1, 2, 4, 8});
        at = round_up(at + random_.among({0, 0, 8, 50}), bytes);
        if (at + bytes > layout_.page_bytes - 16) break;
        program_.cells.push_back({start + std::exchange(at, at + bytes), bytes});
      }
      free_words_.push_back(start + layout_.page_bytes - 16);
      free_words_.push_back(start + layout_.page_bytes - 8);
    }
    first_cells_.push_back(program_.cells.size());
    if (scenario_.other_threads != 0) others_word_ = *take_word();
  }

  std::optional<std::size_t> take_word() {
    if (free_words_.empty()) return std::nullopt;
    std::swap(free_words_[random_.below(free_words_.size())], free_words_.back());
    const std::size_t word = free_words_.back();
    free_words_.pop_back();
    return word;
  }

  Rule any_rule(std::size_t cell) {
    const std::uint64_t draw = random_.below(20);
    if (draw < 9) return {Rule::Kind::owned, random_.below(team_)};
    if (draw < 12) return {Rule::Kind::read_only};
    if (draw < 18 || program_.cells[cell].bytes > 8)
      return {Rule::Kind::locked, random_.below(program_.locks.size())};
    return {Rule::Kind::counter};
  }

  // A page that one worker alone writes may migrate, and a run of them makes a stream.
  void draw_rules() {
    rules_.clear();
    const double alike = random_.among({0.0, 0.5, 0.9});
    Rule common{Rule::Kind::owned, random_.below(team_)};
    for (std::size_t page = 0; page < layout_.static_pages; ++page) {
      if (random_.chance(0.3)) common = any_rule(first_cells_[page]);
      const bool uniform = random_.chance(alike) && common.kind != Rule::Kind::counter;
      for (std::size_t cell = first_cells_[page]; cell < first_cells_[page + 1]; ++cell) {
        rules_.push_back(!uniform              ? any_rule(cell)
                         : random_.chance(0.7) ? common
                                               : Rule{Rule::Kind::read_only});
      }
    }
  }

  Does any_access() {
    if (only_restores_) return random_.among({Does::read, Does::restore, Does::restore});
    return random_.among({Does::read, Does::read, Does::write, Does::write, Does::restore});
  }

  /// Adds whatever the worker may do with the cell, holding no lock.
  void use(std::size_t worker, std::size_t cell, std::optional<Does> access = {}) {
    const Rule rule = rules_[cell];
    Program::Script& script = program_.phases.back()[worker];
    if (rule == Rule{Rule::Kind::owned, worker}) {
      const bool mixes = !only_restores_ && program_.cells[cell].bytes <= 8 && random_.chance(0.03);
      script.push_back({access.value_or(mixes ? Does::mix : any_access()), cell});
    }
    if (rule.kind == Rule::Kind::read_only) script.push_back({Does::read, cell});
    if (rule.kind == Rule::Kind::counter && !access) {
      script.push_back({random_.chance(0.8) ? Does::atomic_add : Does::atomic_load, cell});
    }
  }

  void use_some(std::size_t worker, double odds) {
    for (std::size_t cell = 0; cell < rules_.size(); ++cell) {
      if (random_.chance(odds)) use(worker, cell);
    }
  }

  void sweep(std::size_t worker) {
    const std::size_t stride = random_.among({1, 1, 2});
    const Does access = any_access();
    for (std::size_t page = random_.below(3); page < layout_.static_pages; page += stride) {
      for (std::size_t cell = first_cells_[page]; cell < first_cells_[page + 1]; ++cell)
        use(worker, cell, access);
    }
  }

  /// Changes all the worker's own cells, and after a while changes them all back.
  void set_and_clear(std::size_t worker) {
    Program::Script& script = program_.phases.back()[worker];
    Program::Script undo;
    script.push_back({Does::think, 0});
    for (std::size_t cell = 0; cell < rules_.size(); ++cell) {
      if (rules_[cell] != Rule{Rule::Kind::owned, worker}) continue;
      script.push_back({Does::change, cell});
      undo.push_back({Does::change_back, cell});
    }
    script.push_back({Does::think, 0});
    script.insert(script.end(), undo.rbegin(), undo.rend());
  }

  /// Locks nest in ascending order.
  void critical_section(std::size_t worker, std::size_t lock) {
    Program::Script& script = program_.phases.back()[worker];
    script.push_back({Does::lock, lock});
    const double odds = std::min(random_.among({0.3, 0.9}), 4.0 / layout_.static_pages);
    for (std::size_t cell = 0; cell < rules_.size(); ++cell) {
      if (rules_[cell] == Rule{Rule::Kind::locked, lock} && random_.chance(odds))
        script.push_back({any_access(), cell});
    }
    if (random_.chance(0.3)) use_some(worker, odds / 2);
    if (lock + 1 < program_.locks.size() && random_.chance(0.1)) critical_section(worker, lock + 1);
    script.push_back({Does::unlock, lock});
  }

  // Steps are written in one order for all workers, and each waits for earlier ones only.
  void hand_over(std::size_t from) {
    const std::size_t to = (from + 1 + random_.below(team_ - 1)) % team_;
    const auto means = static_cast<HandOver::Means>(scenario_.has_plain_flags && random_.chance(0.8)
                                                        ? 5 + random_.below(5)
                                                        : random_.below(team_ > 2 ? 5 : 4));
    const std::optional<std::size_t> word = take_word();
    if (!word) return;
    program_.phases.back()[from].push_back({Does::give, program_.hand_overs.size()});
    program_.phases.back()[to].push_back({Does::take, program_.hand_overs.size()});
    if (means == HandOver::Means::condition)
      program_.phases.back()[random_.below(team_)].push_back(
          {Does::pass_by, program_.hand_overs.size()});
    program_.hand_overs.push_back({means, *word});
    for (std::size_t cell = 0; cell < rules_.size(); ++cell) {
      if (rules_[cell] != Rule{Rule::Kind::owned, from} || !random_.chance(0.5)) continue;
      rules_[cell].holder = to;
      use(to, cell);
    }
  }

  void write_phase() {
    program_.phases.emplace_back(team_);
    if (rules_.empty() || random_.chance(0.7)) draw_rules();
    // A real change would give the page a notice, and so hide a missing one.
    only_restores_ = program_.phases.size() > 1 && random_.chance(0.45);
    const double locking = random_.among({0.0, 0.3, 0.8});
    for (std::size_t steps = std::min<std::size_t>(team_ * (1 + random_.below(5)), 28); steps != 0;
         --steps) {
      const std::size_t worker = random_.below(team_);
      Program::Script& script = program_.phases.back()[worker];
      const std::uint64_t draw = random_.below(20);
      if (random_.chance(locking)) {
        if (draw > 1) critical_section(worker, random_.below(program_.locks.size()));
        // A sweep that stops short leaves requests for the next locks in flight.
        const std::size_t swept = draw <= 1 ? program_.locks.size() - random_.below(2) : 0;
        for (std::size_t lock = 0; lock < swept; ++lock) critical_section(worker, lock);
      } else if (draw < (only_restores_ ? 7 : 1)) {
        set_and_clear(worker);
      } else if ((scenario_.has_plain_flags && random_.chance(0.3)) || draw == 14 || draw == 15) {
        hand_over(worker);
      } else if (draw < 9) {
        use_some(worker, std::min(0.7, 3.0 / layout_.static_pages));
      } else if (draw < 14) {
        sweep(worker);
      } else if (draw < 17) {
        script.push_back({Does::prefetch, random_.below(layout_.static_pages)});
      } else {
        script.push_back(scenario_.allocates
                             ? Step{Does::swap_block, random_.below(Program::block_slots)}
                             : Step{Does::think, 0});
      }
    }
  }

  void write_busy_home() {
    for (std::size_t cell = 0; cell < program_.cells.size(); ++cell) {
      const Rule owned{Rule::Kind::owned,
                       random_.below(std::min<std::size_t>(scenario_.threads_per_node, team_))};
      rules_.push_back(random_.chance(0.5) ? owned : Rule{Rule::Kind::read_only});
    }
    for (const bool restores : {false, true}) {
      program_.phases.emplace_back(team_);
      for (std::size_t worker = 0; worker < team_; ++worker) {
        if (restores) set_and_clear(worker);
        for (std::size_t cell = 0; cell < rules_.size(); ++cell) {
          if (random_.chance(0.7)) use(worker, cell, restores ? Does::read : Does::write);
        }
      }
    }
  }

  /// Few cells change, so that a page's only notice may be the one that is missing.
  void write_passing_phase() {
    program_.phases.emplace_back(team_);
    rules_.assign(program_.cells.size(), Rule{Rule::Kind::read_only});
    for (std::size_t active = layout_.static_pages * random_.among({1, 2}); active != 0; --active) {
      const std::size_t cell = random_.below(rules_.size());
      const bool counts = program_.cells[cell].bytes <= 8 && random_.chance(0.25);
      rules_[cell] = counts ? Rule{Rule::Kind::counter}
                     : random_.chance(0.3)
                         ? Rule{Rule::Kind::owned, random_.below(team_)}
                         : Rule{Rule::Kind::locked,
                                random_.below(std::min<std::size_t>(2, program_.locks.size()))};
    }
    const double bystanders = random_.among({0.1, 0.6});
    const auto threads = static_cast<std::size_t>(scenario_.threads_per_node);
    for (std::size_t steps = 6 + random_.below(30); steps != 0; --steps) {
      const std::size_t worker = random_.below(team_);
      if (random_.chance(0.7))
        critical_section(worker, random_.below(std::min<std::size_t>(2, program_.locks.size())));
      if (random_.chance(0.5)) program_.phases.back()[worker].push_back({Does::think, 0});
      if (random_.chance(bystanders)) use_some(worker, 0.4);
      if (random_.chance(worker < threads ? 0.7 : 0.1))
        program_.phases.back()[worker].push_back({Does::prefetch, 0});
    }
  }

  void meet_in_pair(std::size_t giver, std::size_t taker) {
    program_.phases.back()[giver].push_back({Does::give, program_.hand_overs.size()});
    program_.phases.back()[taker].push_back({Does::take, program_.hand_overs.size()});
    program_.hand_overs.push_back(
        {HandOver::Means::barrier_of_two, Layout::most_bytes + 8 * program_.hand_overs.size()});
  }

  /// The home hears of a write by way of a third node, long before its direct diff lands. Its other
  /// worker may open the page meanwhile, and the first may then put the old value back.
  void write_late_diff_phase() {
    std::vector<Program::Script>& scripts = program_.phases.emplace_back(team_);
    const std::size_t writer = scenario_.threads_per_node;
    const std::size_t go_between = 2 * writer;
    scripts[writer].push_back({Does::write, 0});
    meet_in_pair(writer, go_between);
    meet_in_pair(go_between, 0);
    scripts[0].push_back({Does::write, 0});
    meet_in_pair(0, writer);
    scripts[writer].push_back({Does::read, 0});
    scripts[1].assign(random_.below(24), {Does::think, 0});
    scripts[1].push_back({Does::prefetch, 0});
  }

  /// Two cells go from worker to worker by barriers of two, which touch no page. Not every holder
  /// uses them, so news of a write can reach a node by way of one that never waits for the diff.
  void write_relay_phase() {
    std::vector<Program::Script>& scripts = program_.phases.emplace_back(team_);
    const std::size_t threads = scenario_.threads_per_node;
    const auto worker_on = [&](std::size_t node) { return std::min(node * threads, team_ - 1); };
    rules_.assign(program_.cells.size(), Rule{Rule::Kind::read_only});
    const std::size_t cells = std::min<std::size_t>(random_.among({1, 2, 2}), rules_.size());
    for (std::size_t cell = 0; cell < cells; ++cell) {
      std::size_t holder = worker_on(cell + 1 == cells ? 1 : 0);
      scripts[holder].push_back({Does::write, cell});
      for (std::size_t hops = 1 + random_.below(2); hops != 0; --hops) {
        const std::size_t next = worker_on(random_.among({0, 2}));
        if (next == holder) continue;
        meet_in_pair(holder, next);
        holder = next;
        if (random_.chance(holder == 0 ? 0.9 : 0.2)) scripts[holder].push_back({Does::write, cell});
      }
      rules_[cell] = {Rule::Kind::owned, team_};
    }
    for (std::size_t worker = 1; worker < team_; ++worker) {
      for (std::size_t steps = random_.below(8); steps != 0; --steps) {
        scripts[worker].push_back({Does::think, 0});
        if (worker < threads) scripts[worker].push_back({Does::prefetch, 0});
      }
      if (worker >= threads && random_.chance(worker == worker_on(2) ? 0.8 : 0.2))
        use_some(worker, 0.8);
    }
  }

  void write_heap_phase() {
    std::vector<Program::Script>& scripts = program_.phases.emplace_back(team_);
    program_.heap = {random_.among({0.0, 0.0, 0.4, 1.0}), random_.among({0.0, 0.7, 1.0})};
    const double swaps = random_.among({0.2, 0.4, 0.7});
    const std::size_t slots = 1 + random_.below(Program::block_slots);
    for (std::size_t steps = 12 + random_.below(36); steps != 0; --steps) {
      Program::Script& script = scripts[random_.below(team_)];
      if (random_.chance(0.2)) script.push_back({Does::think, 0});
      if (random_.chance(0.2)) script.push_back({Does::prefetch, 0});
      script.push_back(
          {random_.chance(swaps) ? Does::swap_block : Does::use_block, random_.below(slots)});
    }
    if (random_.chance(0.5)) program_.set_up.push_back({Does::swap_block, 0});
  }

  // They share one word under a lock of their own, and go on through the workers' barriers.
  void write_others() {
    if (scenario_.other_threads == 0) return;
    const Step read{Does::read, program_.cells.size()};
    const Step write{Does::write, program_.cells.size()};
    const std::size_t lock = program_.locks.size();
    program_.cells.push_back({others_word_, 8});
    program_.locks.emplace_back();
    program_.final_check = {read};
    program_.others.resize(scenario_.other_threads);
    for (Program::Script& script : program_.others) {
      for (std::size_t rounds = random_.among({2, 6, 20, 40}); rounds != 0; --rounds) {
        script.insert(script.end(),
                      {{Does::think, 0}, {Does::lock, lock}, read, write, {Does::unlock, lock}});
      }
    }
  }

  Program& program_;
  const Scenario& scenario_;
  const Layout& layout_;
  std::size_t team_;
  Random random_;
  /// For each page, and then the end.
  std::vector<std::size_t> first_cells_;
  std::vector<std::size_t> free_words_;
  std::size_t others_word_ = 0;
  std::vector<Rule> rules_;
  bool only_restores_ = false;
};

}  // namespace

Program::Program(const Scenario& scenario, std::uint64_t seed)
    : has_plain_flags(scenario.has_plain_flags) {
  Writer(*this, scenario, seed).write();
}

}  // namespace edgedsm::simulated
