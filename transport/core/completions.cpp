#include "core/completions.hpp"

#include <cstring>

namespace multiedge {

Completions::~Completions() {
  forget_expected();
  while (failures_ != nullptr) pool_.destroy(std::exchange(failures_, failures_->next));
}

void Completions::expect_result(std::byte* destination, std::uint64_t bytes) {
  if (bytes == 0) return;
  *expected_end_ = pool_.make<Expected>(nullptr, issued_, destination, bytes, bytes);
  expected_end_ = &(*expected_end_)->next;
  expected_bytes_ += bytes;
}

bool Completions::on_result(std::uint64_t operation, std::uint64_t position, ConstBytes result) {
  return take_result(operation, position, result.size(), result.data());
}

bool Completions::on_failure(std::uint64_t operation, Status status,
                             std::uint64_t forfeited_bytes) {
  if (operation <= completed() || operation > issued_) return false;
  if (forfeited_bytes != 0) take_result(operation, 0, forfeited_bytes, nullptr);
  if (outcome(operation) != Status::ok) return false;
  const std::uint64_t highest = std::max(operation, failures_ != nullptr ? failures_->highest : 0);
  failures_ = pool_.make<Failure>(failures_, operation, highest, status);
  if (first_failure_ == nullptr || operation < first_failure_->operation) {
    first_failure_ = failures_;
  }
  return true;
}

void Completions::abandon(Status status) {
  abandoned_after_ = completed();
  abandoned_with_ = status;
  performed_ = issued_;
  forget_expected();
}

Status Completions::outcome(std::uint64_t operation) const {
  for (const Failure* failure = failures_; failure != nullptr && failure->highest >= operation;
       failure = failure->next) {
    if (failure->operation == operation) return failure->status;
  }
  return operation > abandoned_after_ ? abandoned_with_ : Status::ok;
}

Status Completions::first_failure(std::uint64_t last) const {
  std::uint64_t first = first_failure_ != nullptr ? first_failure_->operation : last + 1;
  if (abandoned_with_ != Status::ok) first = std::min(first, abandoned_after_ + 1);
  return first <= last ? outcome(first) : Status::ok;
}

bool Completions::take_result(std::uint64_t operation, std::uint64_t position, std::uint64_t bytes,
                              const std::byte* result) {
  if (searched_to_ != nullptr && searched_to_->operation >= operation) searched_to_ = nullptr;
  Expected** place = searched_to_ != nullptr ? &searched_to_->next : &expected_;
  for (; *place != nullptr && (*place)->operation < operation; place = &(*place)->next) {
    searched_to_ = *place;
  }
  Expected* expected = *place;
  if (expected == nullptr || expected->operation != operation || bytes > expected->missing_bytes ||
      position > expected->bytes - bytes) {
    return false;
  }
  if (result != nullptr && expected->destination != nullptr) {
    std::memcpy(expected->destination + position, result, bytes);
  }
  expected->missing_bytes -= bytes;
  expected_bytes_ -= bytes;
  if (expected->missing_bytes == 0) {
    *place = expected->next;
    if (*place == nullptr) expected_end_ = place;
    pool_.destroy(expected);
  }
  return true;
}

void Completions::forget_expected() {
  while (expected_ != nullptr) pool_.destroy(std::exchange(expected_, expected_->next));
  expected_end_ = &expected_;
  searched_to_ = nullptr;
  expected_bytes_ = 0;
}

}  // namespace multiedge
