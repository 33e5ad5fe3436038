// The cost model: all that virtual time charges in place of executing it. Everything else that a
// thread does is executed, and takes the CPU time that it takes.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "core/units.hpp"

namespace multiedge::virtual_time {

inline Time from_seconds(double seconds) {
  return std::chrono::round<Time>(std::chrono::duration<double>(seconds));
}

/// Every constant is in seconds. `machine_constants` says what each stands for.
struct Machine {
  double send_call = 0;
  double send_frame = 0;
  double send_byte = 0;
  double send_wake = 0;
  double receive_call = 0;
  double receive_frame = 0;
  double receive_byte = 0;
  double wake_idle = 0;
  double wake_busy = 0;
  double preemption = 0;
  double system_call = 0;
  double timer_call = 0;
  double latency = 0;
  /// Whether the costs of runs were measured. Without them, links send single frames.
  bool has_runs = false;
  double send_run = 0;
  double send_run_frame = 0;
  double send_run_byte = 0;
  double receive_run_frame = 0;
  double receive_run_byte = 0;
  /// Whether a shootdown was measured. If not, none is charged.
  bool has_shootdown = false;
  double shootdown = 0;

  /// The sender's time until a frame of a batch is on its way.
  Time to_send(std::size_t bytes, bool first_of_batch) const {
    return from_seconds((first_of_batch ? send_call : 0) + send_frame +
                        send_byte * static_cast<double>(bytes));
  }
  Time to_send_run(std::size_t frames, std::size_t bytes) const {
    return from_seconds(send_run + send_run_frame * static_cast<double>(frames) +
                        send_run_byte * static_cast<double>(bytes));
  }
  /// The receiver's time for a frame of a batch.
  double seconds_to_receive(std::size_t bytes, bool came_in_run) const {
    return came_in_run ? receive_run_frame + receive_run_byte * static_cast<double>(bytes)
                       : receive_frame + receive_byte * static_cast<double>(bytes);
  }
  /// From the event that a thread sleeps for until it runs. A spinning thread pays nothing.
  Time to_wake(bool cores_busy) const { return from_seconds(cores_busy ? wake_busy : wake_idle); }
};

/// Linux lets the sleep of an ordinary thread run this much over.
inline constexpr Time timer_slack = 50us;

struct MachineConstant {
  std::string_view name;
  double Machine::* field;
  std::string_view meaning;
  /// For a constant that a machine may lack, the member that says whether it has it.
  bool Machine::* is_known = nullptr;
};

/// The machine file and the statistics are made from this table.
inline constexpr std::array<MachineConstant, 19> machine_constants{{
    {"send_call", &Machine::send_call, "a call that sends a batch of frames"},
    {"send_frame", &Machine::send_frame, "each frame of the batch"},
    {"send_byte", &Machine::send_byte, "each byte of the batch"},
    {"send_wake", &Machine::send_wake, "the sender's extra if the receiver is asleep"},
    {"receive_call", &Machine::receive_call, "the kernel's work on a batch that arrives"},
    {"receive_frame", &Machine::receive_frame, "each frame of the batch"},
    {"receive_byte", &Machine::receive_byte, "each byte of the batch"},
    {"wake_idle", &Machine::wake_idle, "until a sleeping thread runs, on an idle core"},
    {"wake_busy", &Machine::wake_busy, "the same on a core where a worker computes"},
    {"preemption", &Machine::preemption, "what that worker loses, beyond the thread's own work"},
    {"system_call", &Machine::system_call, "muting or calling another thread"},
    {"timer_call", &Machine::timer_call, "setting an alarm"},
    {"latency", &Machine::latency, "a frame's way between two hosts, beyond all of the above"},
    {"send_run", &Machine::send_run, "a call that sends a run of frames as one packet",
     &Machine::has_runs},
    {"send_run_frame", &Machine::send_run_frame, "each frame of the run", &Machine::has_runs},
    {"send_run_byte", &Machine::send_run_byte, "each byte of the run", &Machine::has_runs},
    {"receive_run_frame", &Machine::receive_run_frame, "each frame that arrives in a run",
     &Machine::has_runs},
    {"receive_run_byte", &Machine::receive_run_byte, "each byte that does", &Machine::has_runs},
    {"shootdown", &Machine::shootdown, "interrupting another core to take access to pages away",
     &Machine::has_shootdown},
}};

/// Those that the machine has.
inline std::vector<MachineConstant> constants_of(const Machine& machine) {
  std::vector<MachineConstant> constants(machine_constants.begin(), machine_constants.end());
  std::erase_if(constants, [&](const MachineConstant& one) {
    return one.is_known != nullptr && !(machine.*one.is_known);
  });
  return constants;
}

}  // namespace multiedge::virtual_time
