#include <charconv>
#include <stdexcept>

#include "multiedge/endpoint.hpp"
#include "multiedge/multiedge.h"

using namespace multiedge;

struct multiedge_endpoint {
  explicit multiedge_endpoint(const Config& config) : job(Job::join()), endpoint(*job, config) {}

  std::unique_ptr<Job> job;
  Endpoint endpoint;
  std::uint8_t regions = 0;
};

namespace {

static_assert(MULTIEDGE_CLOSED == static_cast<int>(Status::closed));
static_assert(MULTIEDGE_MORE == static_cast<int>(Flags::more));

std::string& last_failure() {
  thread_local std::string cause;
  return cause;
}

int set_up(const auto& step) {
  try {
    step();
    return MULTIEDGE_OK;
  } catch (const std::exception& error) {
    last_failure() = error.what();
    return MULTIEDGE_SETUP_FAILED;
  }
}

Handle from_c(multiedge_handle handle) {
  return {node_id(handle.connection.peer), static_cast<Status>(handle.refusal), handle.operation};
}

}  // namespace

const char* multiedge_describe(int status) {
  if (status == MULTIEDGE_SETUP_FAILED) return last_failure().c_str();
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the texts are string literals
  return describe(static_cast<Status>(status)).data();
}

int multiedge_open(multiedge_endpoint** endpoint) {
  *endpoint = nullptr;
  return set_up([&] {
    Config config;
    read_environment(config.settings());
    *endpoint = new multiedge_endpoint(config);
  });
}

int multiedge_register(multiedge_endpoint* endpoint, void* start, size_t bytes) {
  return set_up([&] {
    endpoint->endpoint.add_region(RegionId{endpoint->regions},
                                  {static_cast<std::byte*>(start), bytes});
    ++endpoint->regions;
  });
}

int multiedge_on_notification(multiedge_endpoint* endpoint, multiedge_notification* handler,
                              void* context) {
  if (handler == nullptr) return MULTIEDGE_BAD_ARGUMENT;
  return set_up([&] {
    endpoint->endpoint.on_notification([=](NodeId from, RemoteAddress at, std::uint64_t bytes) {
      handler(context, static_cast<unsigned>(from), at.offset, bytes);
    });
  });
}

int multiedge_connect(multiedge_endpoint* endpoint) {
  return set_up([&] { endpoint->endpoint.connect(); });
}

int multiedge_exchange(multiedge_endpoint* endpoint, uint64_t mine, uint64_t* all) {
  return set_up([&] {
    for (const std::string& text : endpoint->job->exchange(std::to_string(mine))) {
      if (std::from_chars(text.data(), text.data() + text.size(), *all++).ec != std::errc()) {
        throw std::runtime_error("a node is at another step of the job");
      }
    }
  });
}

int multiedge_close(multiedge_endpoint* endpoint) {
  const std::unique_ptr<multiedge_endpoint> owned(endpoint);
  return set_up([&] {
    owned->endpoint.close();
    owned->job->report(owned->endpoint.statistics().json());
  });
}

unsigned multiedge_self(const multiedge_endpoint* endpoint) {
  return static_cast<unsigned>(endpoint->endpoint.self());
}

unsigned multiedge_nodes(const multiedge_endpoint* endpoint) {
  return static_cast<unsigned>(endpoint->endpoint.nodes());
}

int multiedge_rdma_operation(multiedge_connection connection, uint64_t remote_address,
                             void* local_address, size_t bytes, multiedge_operation operation,
                             unsigned flags, multiedge_handle* handle) {
  Endpoint& endpoint = connection.endpoint->endpoint;
  const NodeId peer = node_id(connection.peer);
  const RemoteAddress remote = RemoteAddress::at(remote_address);
  const Bytes local(static_cast<std::byte*>(local_address), bytes);
  Handle issued{peer, Status::bad_argument};
  if (connection.peer < max_nodes && flags < 2 * MULTIEDGE_MORE) {
    const auto how = static_cast<Flags>(flags);
    if (operation == MULTIEDGE_WRITE) issued = endpoint.write(peer, remote, local, how);
    if (operation == MULTIEDGE_READ) issued = endpoint.read(peer, remote, local, how);
  }
  if (handle != nullptr) *handle = {connection, static_cast<int>(issued.refusal), issued.operation};
  return static_cast<int>(issued.refusal);
}

int multiedge_test(multiedge_handle handle) {
  return static_cast<int>(handle.connection.endpoint->endpoint.test(from_c(handle)));
}

int multiedge_wait(multiedge_handle handle) {
  return static_cast<int>(handle.connection.endpoint->endpoint.wait(from_c(handle)));
}

int multiedge_wait_until(multiedge_endpoint* endpoint, int (*done)(void*), void* context) {
  return set_up([&] { endpoint->endpoint.wait_until([&] { return done(context) != 0; }); });
}
