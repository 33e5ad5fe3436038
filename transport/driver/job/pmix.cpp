#include "driver/job/pmix.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <pmix.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/utsname.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <thread>

#include "driver/job/collector.hpp"
#include "driver/job/key.hpp"
#include "driver/job/last_words.hpp"
#include "driver/threads/signals_blocked.hpp"
#include "link/system.hpp"
#include "multiedge/setting.hpp"

namespace multiedge {
namespace {

/// Stays loaded: it has threads and exit handlers. Only calls that every libpmix.so.2 has are used,
/// so a site's own build serves as well as the one whose headers these are.
class Library {
  template <class Function>
  Function* find(const char* name) const {
    void* found = handle_ != nullptr ? ::dlsym(handle_, name) : nullptr;
    if (found != nullptr) return reinterpret_cast<Function*>(found);
    throw std::runtime_error(fmt::format(
        "a job under srun or mpirun needs libpmix (Debian: libpmix2): {}", ::dlerror()));
  }

  void* handle_ = ::dlopen("libpmix.so.2", RTLD_NOW | RTLD_GLOBAL);

 public:
  decltype(PMIx_Init)* const init = find<decltype(PMIx_Init)>("PMIx_Init");
  decltype(PMIx_Put)* const put = find<decltype(PMIx_Put)>("PMIx_Put");
  decltype(PMIx_Commit)* const commit = find<decltype(PMIx_Commit)>("PMIx_Commit");
  decltype(PMIx_Fence)* const fence = find<decltype(PMIx_Fence)>("PMIx_Fence");
  decltype(PMIx_Get)* const get = find<decltype(PMIx_Get)>("PMIx_Get");
  decltype(PMIx_Abort)* const abort = find<decltype(PMIx_Abort)>("PMIx_Abort");
  decltype(PMIx_Finalize)* const finalize = find<decltype(PMIx_Finalize)>("PMIx_Finalize");
  decltype(PMIx_Error_string)* const explain =
      find<decltype(PMIx_Error_string)>("PMIx_Error_string");
};

struct FreeValue {
  void operator()(pmix_value_t* value) const {
    if (value->type == PMIX_BYTE_OBJECT) std::free(value->data.bo.bytes);
    std::free(value);
  }
};

/// Set across a restart. The scheduler keeps the values of earlier exchanges, so later ones need
/// other keys.
constexpr const char* exchanges_variable = "EDGEDSM_EXCHANGES";
/// Set across a restart: the ranks of this host's tasks.
constexpr const char* neighbours_variable = "EDGEDSM_NEIGHBOURS";

class PmixJob final : public Job {
 public:
  PmixJob() {
    // The shared-memory store of PMIx 5 needs one address to be free in every process, cannot be
    // mixed between 5.0.0 and 5.0.1, and in 5.0.2 may return another key's value.
    ::setenv("PMIX_MCA_gds", "hash", 0);
    {
      const SignalsBlocked blocked;
      check(pmix_.init(&self_, nullptr, 0), "reach the scheduler");
      start_aborter();
    }
    ::unsetenv(pmix_rank_variable);  // Programs that this one starts are no part of the job.
    if (const char* count = std::getenv(exchanges_variable)) exchanges_ = std::stoul(count);
    if (const char* ranks = std::getenv(neighbours_variable)) await_restarted_neighbours(ranks);
    ::unsetenv(neighbours_variable);
    ::unsetenv(exchanges_variable);
    nodes_ = value_of(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32)->data.uint32;
    utsname system{};
    ::uname(&system);
    name_ = fmt::format("node {} on host {}", self_.rank, system.nodename);
    start_collecting();
    if (nodes_ > max_nodes) {
      throw std::runtime_error(fmt::format("{} tasks; the limit is {}", nodes_, max_nodes));
    }
    check_versions();
    count_neighbours(system.nodename);
    collects_ = !exchange(collection_ != nullptr ? "yes" : "").front().empty();
    std::vector<std::string> hosts = exchange(system.nodename);
    for (std::size_t rank = 0; rank < nodes_; ++rank) {
      if (hosts[rank] == system.nodename) neighbours_.push_back(rank);
    }
    if (collection_ != nullptr) collection_->hosts = std::move(hosts);
  }

  NodeId self() const override { return node_id(self_.rank); }
  std::size_t nodes() const override { return nodes_; }
  std::size_t nodes_on_host() const override { return nodes_on_host_; }
  std::size_t index_on_host() const override { return index_on_host_; }
  bool is_on_real_hosts() const override { return true; }

  std::vector<std::string> exchange(std::string_view mine) override {
    const std::string key = publish(mine);
    const pmix_info_t collect{.key = PMIX_COLLECT_DATA,
                              .value = {.type = PMIX_BOOL, .data = {.flag = true}}};
    check(pmix_.fence(nullptr, 0, &collect, 1), "wait for the other nodes");
    std::vector<std::string> shares;
    for (pmix_rank_t rank = 0; rank < nodes_; ++rank) {
      const auto share = value_of(rank, key.c_str(), PMIX_BYTE_OBJECT);
      shares.emplace_back(share->data.bo.bytes, share->data.bo.size - 1);
    }
    return shares;
  }

  /// Schedulers pass values between hosts in the clear.
  Key share_key() override { return share_key_in_public(*this); }

  /// A scheduler counts a task that exits without this call as failed.
  void report(std::string_view json) override {
    if (collects_) {
      std::vector<std::string> reports = exchange(json);
      if (collection_ != nullptr) collection_->reports = std::move(reports);
    }
    leave();
  }

  void leave_for_restart() override {
    leave();
    checked(::setenv(pmix_rank_variable, std::to_string(self_.rank).c_str(), 1), "cannot restart");
    checked(::setenv(exchanges_variable, std::to_string(exchanges_).c_str(), 1), "cannot restart");
    const std::string ranks = fmt::format("{}", fmt::join(neighbours_, ","));
    checked(::setenv(neighbours_variable, ranks.c_str(), 1), "cannot restart");
  }

  [[noreturn]] void fail(std::string_view cause) override {
    say_last_words(name_, cause);
    // The thread ends the process once the scheduler knows, unless a lock that this one holds stops
    // it.
    ::sem_post(aborting_);
    ::sleep(2);
    ::_exit(EXIT_FAILURE);
  }

 private:
  struct Collection {
    Collector collector;
    pid_t process;
    std::vector<std::string> hosts;
    std::vector<std::string> reports;
  };

  /// Returns the value's key.
  std::string publish(std::string_view mine) {
    const std::string key = fmt::format("multiedge.{}", exchanges_++);
    std::string bytes = std::string(mine) + '.';  // PMIx has no empty value.
    pmix_value_t value{.type = PMIX_BYTE_OBJECT, .data = {.bo = {bytes.data(), bytes.size()}}};
    check(pmix_.put(PMIX_GLOBAL, key.c_str(), &value), "publish a value");
    check(pmix_.commit(), "publish a value");
    return key;
  }

  /// When a task's connection closes, its host's server takes the task out of every fence that is
  /// under way there. So no fence may begin until all tasks of this host have connected again.
  void await_restarted_neighbours(std::string_view ranks) {
    const std::string key = publish({});
    const pmix_info_t at_once{.key = PMIX_IMMEDIATE,
                              .value = {.type = PMIX_BOOL, .data = {.flag = true}}};
    for (const std::string_view rank : comma_separated(ranks)) {
      pmix_proc_t neighbour = self_;
      neighbour.rank = std::stoul(std::string(rank));
      pmix_value_t* found = nullptr;
      for (pmix_status_t status = PMIX_ERR_NOT_FOUND; status != PMIX_SUCCESS; ::usleep(1000)) {
        status = pmix_.get(&neighbour, key.c_str(), &at_once, 1, &found);
        if (status != PMIX_ERR_NOT_FOUND) check(status, "wait for the other nodes");
      }
      FreeValue()(found);
    }
  }

  void leave() const {
    // PMIx 5 may fetch a value from its owner's host although a fence has collected it, and waits
    // for ever if the owner has left.
    check(pmix_.fence(nullptr, 0, nullptr, 0), "wait for the other nodes");
    check(pmix_.finalize(nullptr, 0), "leave the job");
  }

  /// Written before anything else can fail, so that an earlier run's file is never left in place.
  /// Node 0 makes the real one at its exit, when its status is known.
  void start_collecting() {
    const char* path = std::getenv(Collector::path_variable);
    if (self_.rank != 0 || path == nullptr || *path == '\0') return;
    try {
      collection_ = new Collection{{path, nodes_}, ::getpid()};
    } catch (const std::exception& error) {
      fail(error.what());
    }
    ::on_exit(finish_collecting, collection_);
  }

  static void finish_collecting(int status, void* argument) {
    const std::unique_ptr<Collection> collection(static_cast<Collection*>(argument));
    if (collection->process != ::getpid() || collection->reports.empty()) return;
    try {
      collection->collector.write(collection->hosts, collection->reports, status & 0xff);
    } catch (const std::exception& error) {
      say_last_words("node 0", error.what());
      std::fflush(nullptr);
      ::_exit(EXIT_FAILURE);
    }
  }

  /// srun lets the other tasks wait on when one exits, so the job must be aborted. A signal handler
  /// may not call PMIx, so a thread does. It and its semaphore last as long as the process.
  void start_aborter() {
    aborting_ = new sem_t;
    ::sem_init(aborting_, 0, 0);
    std::thread([asked = aborting_, abort = pmix_.abort] {
      while (::sem_wait(asked) != 0) {
      }
      abort(EXIT_FAILURE, "a node failed", nullptr, 0);
      ::_exit(EXIT_FAILURE);
    }).detach();
  }

  void check(pmix_status_t status, const char* action) const {
    if (status == PMIX_SUCCESS) return;
    throw std::runtime_error(fmt::format("cannot {} by PMIx: {}", action, pmix_.explain(status)));
  }

  std::unique_ptr<pmix_value_t, FreeValue> value_of(pmix_rank_t rank, const char* key,
                                                    pmix_data_type_t type) const {
    pmix_proc_t owner = self_;
    owner.rank = rank;
    pmix_value_t* found = nullptr;
    check(pmix_.get(&owner, key, nullptr, 0, &found), "fetch a value");
    std::unique_ptr<pmix_value_t, FreeValue> value(found);
    check(value->type == type ? PMIX_SUCCESS : PMIX_ERR_TYPE_MISMATCH, "fetch a value");
    return value;
  }

  void check_versions() {
    const std::vector<std::string> versions = exchange(MULTIEDGE_VERSION);
    if (versions.front() == MULTIEDGE_VERSION) return;
    fail(
        fmt::format("it runs version {}, but node 0 runs {}", MULTIEDGE_VERSION, versions.front()));
  }

  /// Nodes that the scheduler has bound to CPUs of their own share no cores.
  void count_neighbours(const char* host) {
    cpu_set_t cpus{};
    ::sched_getaffinity(0, sizeof cpus, &cpus);
    const std::string place = std::string(reinterpret_cast<const char*>(&cpus), sizeof cpus) + host;
    const std::vector<std::string> places = exchange(place);
    for (std::size_t node = 0; node < nodes_; ++node) {
      if (places[node] != place) continue;
      ++nodes_on_host_;
      if (node < self_.rank) ++index_on_host_;
    }
  }

  Library pmix_;
  sem_t* aborting_ = nullptr;
  bool collects_ = false;
  /// On node 0. It outlives the job.
  Collection* collection_ = nullptr;
  pmix_proc_t self_{};
  std::string name_;
  std::size_t nodes_ = 0;
  std::size_t nodes_on_host_ = 0;
  std::size_t index_on_host_ = 0;
  std::size_t exchanges_ = 0;
  std::vector<std::size_t> neighbours_;
};

}  // namespace

std::unique_ptr<Job> join_pmix_job() { return std::make_unique<PmixJob>(); }

}  // namespace multiedge
