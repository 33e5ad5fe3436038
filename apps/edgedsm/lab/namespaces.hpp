// The namespaces that keep a lab apart from its host. None has a name, so each goes with its last
// process and descriptor.
#pragma once

#include <stdexcept>

#include "system.hpp"

namespace edgedsm::command {

class NamespacesForbidden : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Moves the calling process, which must have one thread, into an empty network namespace that it
/// may configure. It keeps its user and group. After `NamespacesForbidden` nothing has changed.
void leave_host_network();

/// Lets the program that this process executes open raw sockets in the lab, and configure it.
void keep_network_capabilities();

class NetworkNamespace {
 public:
  static NetworkNamespace current();
  /// Makes one and moves the calling process into it.
  static NetworkNamespace create();

  void enter() const;
  int descriptor() const { return file_.get(); }

 private:
  explicit NetworkNamespace(Descriptor file) : file_(std::move(file)) {}
  Descriptor file_;
};

}  // namespace edgedsm::command
