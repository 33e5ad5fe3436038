#include "doctor/machine.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include <array>
#include <cstdlib>
#include <optional>

#include "doctor/trial.hpp"
#include "lab/lab.hpp"
#include "lab/namespaces.hpp"
#include "system.hpp"

namespace edgedsm::command {
namespace {

constexpr std::string_view docker_cure =
    "a seccomp filter is in force; in Docker, add `--security-opt seccomp=unconfined`";

bool is_filtered() { return ::prctl(PR_GET_SECCOMP) > 0; }

/// A number in /proc/sys, by its name for sysctl(8).
std::optional<std::int64_t> sysctl(std::string name) {
  for (char& letter : name) letter = letter == '.' ? '/' : letter;
  const Descriptor file(::open(("/proc/sys/" + name).c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 32> text{};
  if (!file || ::read(file.get(), text.data(), text.size() - 1) <= 0) return std::nullopt;
  return std::strtoll(text.data(), nullptr, 10);
}

/// Empty if nothing went wrong.
std::string failure_of(const std::function<void()>& work) {
  const Trial trial = attempt(work);
  return trial.passed ? "" : trial.said;
}

void check_shared_memory(Findings& findings) {
  const std::string failure =
      failure_of([] { checked(::memfd_create("doctor", 0), "memfd_create is refused"); });
  if (failure.empty()) return findings.ok("memfd", "available");
  findings.fail("memfd", failure, is_filtered() ? docker_cure : "use Linux 3.17 or later");
}

/// Gives whether it does.
bool check_dsm_starts(Findings& findings) {
  const Trial trial = attempt_lone_job(nullptr);
  if (!trial.passed) {
    findings.fail("DSM", trial.said);
  } else if (!trial.said.empty()) {
    findings.warn("DSM", trial.said, "raise that limit if your program needs more");
  } else {
    findings.ok("DSM", "runs a job of one node");
  }
  return trial.passed;
}

void check_userfaultfd(Findings& findings) {
  const Trial trial = attempt_lone_job("uffd");
  if (trial.passed) return findings.ok("userfaultfd", "can protect shared memory");
  findings.warn("userfaultfd", trial.said + ", which is the default here",
                is_filtered() ? docker_cure : "use Linux 6.4 or later, with CONFIG_USERFAULTFD");

  constexpr std::int64_t ample = 1048576;
  if (const auto most = sysctl("vm.max_map_count"); most && *most < ample) {
    findings.warn("mappings", fmt::format("at most {}, which slows mprotect on large data", *most),
                  fmt::format("as root, `sysctl vm.max_map_count={}`", ample));
  }
}

void check_addresses(Findings& findings) {
  const std::string failure =
      failure_of([] { checked(::personality(ADDR_NO_RANDOMIZE), "personality is refused"); });
  if (failure.empty()) return findings.ok("addresses", "randomisation can be turned off");
  findings.warn("addresses", failure + ", so pointers into libraries differ between nodes",
                is_filtered() ? docker_cure : "allow personality(ADDR_NO_RANDOMIZE)");
}

std::string namespace_cure() {
  if (sysctl("kernel.apparmor_restrict_unprivileged_userns") == 1) {
    return "AppArmor restricts them, as on Ubuntu 24.04; as root, `sysctl "
           "kernel.apparmor_restrict_unprivileged_userns=0`, or give edgedsm a profile with "
           "`userns,` (docs/install.md)";
  }
  if (sysctl("kernel.unprivileged_userns_clone") == 0) {
    return "as root, `sysctl kernel.unprivileged_userns_clone=1`";
  }
  for (const char* limit : {"user.max_user_namespaces", "user.max_net_namespaces"}) {
    if (sysctl(limit) == 0) return fmt::format("as root, `sysctl {}=16384`", limit);
  }
  if (is_filtered()) return fmt::format("{} `--security-opt apparmor=unconfined`", docker_cure);
  return "leave any chroot, and use a kernel with CONFIG_USER_NS and CONFIG_NET_NS";
}

rlim_t limit_of(int resource) {
  rlimit limit{};
  ::getrlimit(resource, &limit);
  return limit.rlim_cur;
}

}  // namespace

void check_kernel(Findings& findings) {
  utsname system{};
  ::uname(&system);
  cpu_set_t cpus{};
  ::sched_getaffinity(0, sizeof cpus, &cpus);
  findings.ok("kernel", fmt::format("{} {} {}; CPUs allowed: {}", system.sysname, system.release,
                                    system.machine, CPU_COUNT(&cpus)));
  check_shared_memory(findings);
  if (check_dsm_starts(findings)) {
    check_userfaultfd(findings);
  } else {
    findings.warn("userfaultfd", "could not be checked, since the DSM does not start", "");
  }
  check_addresses(findings);
}

void check_limits(Findings& findings) {
  constexpr rlim_t enough_files = 1024;
  if (const rlim_t files = limit_of(RLIMIT_NOFILE); files < enough_files) {
    findings.warn("open files", fmt::format("at most {}; a large job needs more", files),
                  fmt::format("`ulimit -n {}`", enough_files));
  } else {
    findings.ok("open files", fmt::format("at most {}", files));
  }

  // The kernel grants twice the limit.
  const std::int64_t wanted = multiedge::Config().rx_ring_bytes / 2;
  const std::int64_t granted =
      std::min(sysctl("net.core.rmem_max").value_or(0), sysctl("net.core.wmem_max").value_or(0));
  if (granted >= wanted) {
    findings.ok("socket buffers", fmt::format("up to {} KiB", granted >> 10));
  } else if (granted > 0) {
    findings.warn(
        "socket buffers",
        fmt::format("up to {} KiB, which keeps few frames in flight", granted >> 10),
        fmt::format("as root, `sysctl net.core.rmem_max={0} net.core.wmem_max={0}`", wanted));
  }
}

void check_lab(Findings& findings) {
  if (const std::string failure = failure_of(leave_host_network); !failure.empty()) {
    return findings.warn("lab", failure + ", so nodes use UDP on loopback", namespace_cure());
  }
  const auto failure_with = [](LabPlan plan) {
    return failure_of([&] {
      multiedge::Config transport;
      build_lab(plan, 2, {}, transport);
    });
  };
  if (const std::string failure = failure_with({.links = "max"}); !failure.empty()) {
    return findings.fail("lab", failure, "as root, `modprobe -a veth bridge`; or --lab loopback");
  }
  findings.ok("lab", "namespaces and bridges");
  const auto check_part = [&](std::string_view part, const LabPlan& plan, const char* modules) {
    const std::string subject = fmt::format("lab {}", part);
    const std::string failure = failure_with(plan);
    if (failure.empty()) return findings.ok(subject, "can be set");
    findings.warn(subject, "could not be set: " + failure,
                  fmt::format("as root, `modprobe -a {}`", modules));
  };
  check_part("rates", {.links = "1G"}, "sch_tbf");
  check_part("loss", {.links = "max", .loss = 0.5}, "nf_tables nft_numgen nft_hash");
}

}  // namespace edgedsm::command
