#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "cc/toolchain/dynamic_table.hpp"
#include "cc/toolchain/refusals.hpp"

namespace edgedsm::toolchain {
namespace {

struct Rule {
  /// Patterns of names, as in a shell, with blanks between them.
  std::string_view patterns;
  /// Empty for functions that are harmless as the C library has them.
  std::string_view reason;
};

constexpr std::string_view openmp_entries = "GOMP_* GOACC_* __kmpc_* omp_*";

/// For functions that our library does not define. The first rule that matches counts.
constexpr std::array rules{
    Rule{"pthread_attr_* pthread_*attr_[dgis]* pthread_equal pthread_self pthread_sigmask "
         "pthread_atfork pthread_yield pthread_?etconcurrency pthread_setcancel* "
         "pthread_testcancel thrd_equal thrd_sleep thrd_yield pthread_mutex_init mtx_init "
         "pthread_spin_init pthread_spin_destroy pthread_rwlock_init pthread_rwlock_destroy "
         "sem_destroy",
         ""},
    Rule{"fork _Fork vfork forkpty daemon clone",
         "a child process would have none of the program's memory; posix_spawn, system and popen "
         "work"},
    Rule{"makecontext swapcontext", "the runtime must know which stack a thread is on"},
    Rule{"aio_* lio_listio*", "the C library's own threads would use the program's buffers"},
    Rule{"execl execl[ep] fexecve execveat wait3 chroot futimesat getdents64 getdirentries* tee "
         "vmsplice "
         "getxattr setxattr listxattr removexattr [fl]getxattr [fl]setxattr [fl]listxattr "
         "[fl]removexattr "
         "inotify_* fanotify_* signalfd openpty posix_openpt fopencookie open_wmemstream "
         "malloc_info "
         "setmntent getmntent* fget[gps][prw]ent* put[gps][prw]ent",
         "it would miss the program's files and streams, which are node 0's"},
    Rule{"sem_open sem_close sem_unlink", "a named semaphore belongs to one machine; use sem_init"},
    Rule{"pthread_* sem_* thrd_* mtx_* cnd_* tss_* call_once",
         "it would act on the threads of one node alone"},
    Rule{openmp_entries, "it is not among the OpenMP entries that EdgeDSM has"}};

bool matches(std::string_view patterns, const std::string& name) {
  std::istringstream words{std::string(patterns)};
  for (std::string pattern; words >> pattern;) {
    if (::fnmatch(pattern.c_str(), name.c_str(), 0) == 0) return true;
  }
  return false;
}

}  // namespace

bool is_openmp_entry(std::string_view name) { return matches(openmp_entries, std::string(name)); }

Words refused_imports(const std::string& program, const LinkMap& /*map*/) {
  const DynamicTable table = DynamicTable::of(program);
  const DynamicTable ours = DynamicTable::of(own_library("libedgedsm-distribute.so"));
  Words refusals;
  for (const std::string& name : table.imported) {
    if (ours.defined.contains(name)) continue;
    const auto* rule =
        std::ranges::find_if(rules, [&](const Rule& each) { return matches(each.patterns, name); });
    if (rule == rules.end() || rule->reason.empty()) continue;
    refusals.push_back(fmt::format("--distribute does not carry '{}': {}", name, rule->reason));
  }
  return refusals;
}

}  // namespace edgedsm::toolchain
