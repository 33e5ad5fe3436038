// The parallel simulation. The three programs differ only in their `Layout`.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "forces.hpp"
#include "harness.hpp"
#include "start.hpp"

namespace water {

/// One worker's molecules, and its way to find their partners. Private to that worker.
class Share {
 public:
  virtual ~Share() = default;

  virtual std::span<Molecule* const> molecules() const = 0;
  /// Adds this worker's part of the forces between molecules. Returns its part of the virial.
  virtual double add_pair_forces() = 0;
  virtual Sums pair_energy() = 0;

  /// After molecules have moved: passes on those that now belong elsewhere.
  virtual void send_movers() {}
  /// One barrier later: takes in the arrivals. `pair_energy` may follow at once if `before_energy`.
  virtual void receive_movers(bool /*before_energy*/) {}
};

/// Where the molecules are kept, and who owns which. The one object lives in shared memory.
class Layout {
 public:
  virtual ~Layout() = default;

  /// Every worker calls this once, and makes its own molecules.
  virtual std::unique_ptr<Share> claim(const Start& start, splash::Team& team, int worker) = 0;
  /// After the run: a copy of the molecules, by number. Empty if one is lost or misplaced.
  virtual std::vector<Molecule> collect() const = 0;
  /// Whether a worker adds to the global sums only once a step, and not after every phase.
  virtual bool saves_locks() const { return false; }
};

/// What is printed. Energies are in kT for each atom.
struct Report {
  double kinetic = 0;
  double intramolecular = 0;
  double intermolecular = 0;
  double reaction = 0;
  // These two are means over the steps so far.
  double temperature = 0;
  double virial = 0;

  /// `last` is the sums of step number `step`; `all` is those of every step up to it.
  static Report of(const Sums& last, const Sums& all, int step, int molecules);
  double total() const { return kinetic + intramolecular + intermolecular + reaction; }
};

/// What the workers share.
struct Simulation {
  Simulation(const Parameters& chosen, std::span<const double> momenta, int workers,
             Layout* chosen_layout)
      : parameters(chosen), start(chosen, momenta), layout(chosen_layout), team(workers) {}

  const Parameters parameters;
  const Start start;
  Layout* const layout;
  splash::Team team;

  edgedsm::Lock lock;  ///< guards `sums`
  /// Steps take turns at the two, so that worker 0 can read one while the others fill the next.
  std::array<Sums, 2> sums;

  // Worker 0 writes these.
  Report last_report;
  std::int64_t second_step_us = 0;
};

/// One worker's part of the whole run.
void simulate(Simulation& simulation, int worker);

}  // namespace water
