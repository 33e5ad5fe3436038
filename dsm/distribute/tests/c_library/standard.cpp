// The state that libstdc++ keeps, or borrows from the C library. Built with _GLIBCXX_DEBUG.
#include <array>
#include <ios>
#include <locale>
#include <optional>
#include <vector>

#include "../threads/cases.h"

namespace {

std::optional<std::locale> unicode;
void named_locale() {
  elsewhere([](int) { unicode.emplace("C.utf8"); });
  in_threads([](int) {
    const std::locale& locale = *unicode;  // NOLINT(bugprone-unchecked-optional-access)
    CHECK(std::isalpha(L'\xe9', locale) && std::toupper(L'\xe9', locale) == L'\xc9');
    CHECK(std::isdigit('7', locale) && std::toupper('a', locale) == 'A');
  });
}

std::array<int, threads> indices;
void stream_indices() {
  in_threads([](int number) { indices.at(number) = std::ios_base::xalloc(); });
  for (int at = 1; at < threads; ++at) {
    for (int other = 0; other < at; ++other) CHECK(indices.at(at) != indices.at(other));
  }
}

std::vector<int> numbers{1, 2, 3};
std::array<std::vector<int>::iterator, threads> places;
pthread_barrier_t together;
/// An erasure finds the iterators that it invalidates in the container's list of them.
void checked_iterators() {
  pthread_barrier_init(&together, nullptr, threads);
  for (int round = 0; round < 10; ++round) {
    places = {};
    numbers.push_back(round);
    in_threads([](int number) {
      pthread_barrier_wait(&together);
      places.at(number) = numbers.begin();
    });
    numbers.erase(numbers.begin());
    for (const auto& place : places) CHECK(place._M_singular());
  }
}

}  // namespace

int main(int argc, char** argv) {
  constexpr std::array<Case, 4> cases{
      {CASE(named_locale), CASE(stream_indices), CASE(checked_iterators), {nullptr, nullptr}}};
  return run_cases(argc, argv, cases.data());
}
