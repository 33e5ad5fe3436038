#include "simulation.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

namespace water {
namespace {

void print(const Report& report, int step) {
  fmt::print("{:10} {:14.5f} {:12.5f} {:12.5f} {:29.5f}\n", step, report.kinetic,
             report.intramolecular, report.intermolecular, report.reaction);
  fmt::print("{:17.3f} {:16.5f} {:16.5f}\n", report.total(), report.temperature, report.virial);
}

class Worker {
 public:
  Worker(Simulation& shared, int worker)
      : shared_(shared),
        team_(shared.team),
        parameters_(shared.parameters),
        saves_locks_(shared.layout->saves_locks()),
        worker_(worker),
        share_(shared.layout->claim(shared.start, team_, worker)) {}

  void run() {
    seed_accelerations();
    team_.begin_timed_part(worker_);
    for (step_ = 1; step_ <= parameters_.steps; ++step_) {
      if (step_ == 2 && worker_ == 0) shared_.second_step_us = splash::clock_us();
      take_step();
    }
    team_.end_timed_part(worker_);
  }

 private:
  void seed_accelerations() {
    for (Molecule* molecule : share_->molecules()) set_internal_forces(*molecule);
    team_.barrier();
    share_->add_pair_forces();
    team_.barrier();
    for (Molecule* molecule : share_->molecules()) {
      seed_acceleration(*molecule, parameters_.time_step);
    }
  }

  void take_step() {
    const bool reports = parameters_.reports_after(step_);
    contribute(predict_molecules());
    team_.barrier();

    contribute({.virial = share_->add_pair_forces()});
    team_.barrier();

    contribute(correct_molecules());
    share_->send_movers();
    team_.barrier();

    share_->receive_movers(reports);
    if (reports) contribute(potential_energy());
    if (saves_locks_) merge_sums();
    team_.barrier();

    if (worker_ == 0) account(reports);
  }

  Sums predict_molecules() {
    Sums sums;
    for (Molecule* molecule : share_->molecules()) {
      if (!predict(*molecule, parameters_.order)) give_up();
      sums.virial += set_internal_forces(*molecule);
    }
    return sums;
  }

  Sums correct_molecules() {
    const double box = parameters_.box();
    Sums sums;
    for (Molecule* molecule : share_->molecules()) {
      if (!correct(*molecule, parameters_, box)) give_up();
      sums.kinetic += kinetic_energy(*molecule, parameters_.time_step);
    }
    return sums;
  }

  Sums potential_energy() {
    Sums sums = share_->pair_energy();
    for (const Molecule* molecule : share_->molecules()) {
      sums.intramolecular += internal_energy(*molecule);
    }
    return sums;
  }

  void contribute(const Sums& sums) {
    unmerged_ += sums;
    if (!saves_locks_) merge_sums();
  }

  void merge_sums() {
    const edgedsm::Guard guard(shared_.lock);
    shared_.sums[step_ % 2] += std::exchange(unmerged_, {});
  }

  void account(bool reports) {
    const Sums last = std::exchange(shared_.sums[step_ % 2], {});
    all_steps_ += last;
    if (!reports) return;
    shared_.last_report = Report::of(last, all_steps_, step_, parameters_.molecules);
    print(shared_.last_report, step_);
  }

  /// Ends the job. The lock is never released, so only one worker says why.
  [[noreturn]] void give_up() {
    shared_.lock.lock();
    std::fflush(stdout);
    fmt::print(stderr,
               "water: a molecule flew apart in step {}: the integrator is unstable with a time "
               "step of {:g} s; use a shorter one\n",
               step_, parameters_.time_step * 1e-15);
    std::_Exit(2);
  }

  Simulation& shared_;
  splash::Team& team_;
  const Parameters parameters_;
  const bool saves_locks_;
  const int worker_;
  const std::unique_ptr<Share> share_;
  int step_ = 0;
  Sums unmerged_;
  Sums all_steps_;
};

}  // namespace

Report Report::of(const Sums& last, const Sums& all, int step, int molecules) {
  const double unit = thermal_energy * atoms * molecules;
  return {.kinetic = last.kinetic / unit,
          .intramolecular = last.intramolecular / unit,
          .intermolecular = last.intermolecular / unit,
          .reaction = last.reaction / unit,
          .temperature = kelvins * all.kinetic / (1.5 * unit * step),
          .virial = -0.5 * all.virial / (unit * step)};
}

void simulate(Simulation& simulation, int worker) { Worker(simulation, worker).run(); }

}  // namespace water
