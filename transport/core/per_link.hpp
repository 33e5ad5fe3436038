// An object for each link, in pool memory.
#pragma once

#include <memory>
#include <span>
#include <type_traits>

#include "core/pool.hpp"
#include "multiedge/types.hpp"

namespace multiedge {

template <class T>
class PerLink : public std::span<T> {
  static_assert(std::is_trivially_destructible_v<T>);
  static_assert(sizeof(T) * max_links <= Pool::block_bytes.back());

 public:
  PerLink(Pool& pool, std::size_t links, const T& each)
      : std::span<T>(static_cast<T*>(pool.allocate(links * sizeof(T))), links), pool_(pool) {
    std::uninitialized_fill_n(this->data(), links, each);
  }
  ~PerLink() { pool_.release(this->data(), this->size_bytes()); }
  PerLink(const PerLink&) = delete;
  PerLink& operator=(const PerLink&) = delete;

 private:
  Pool& pool_;
};

}  // namespace multiedge
