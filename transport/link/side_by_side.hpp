// Setting up or closing a ring waits for an RCU grace period, so rings do it side by side.
#pragma once

#include <functional>
#include <memory>
#include <system_error>
#include <thread>
#include <vector>

namespace multiedge {

/// Runs each step in a thread of its own, and throws what the first that failed threw.
inline void side_by_side(std::size_t count, const std::function<void(std::size_t)>& step) {
  std::vector<std::exception_ptr> errors(count);
  {
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (std::size_t i = 0; i < count; ++i) {
      threads.emplace_back([&, i] {
        try {
          step(i);
        } catch (...) {
          errors[i] = std::current_exception();
        }
      });
    }
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

template <class Owner>
void close_side_by_side(std::vector<std::unique_ptr<Owner>>& owners) {
  try {
    side_by_side(owners.size(), [&](std::size_t at) { owners[at].reset(); });
  } catch (const std::system_error&) {
    owners.clear();  // with no thread to be had, they close in turn
  }
}

}  // namespace multiedge
