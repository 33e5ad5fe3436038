// What libstdc++ keeps for the whole process, and the references that it counts.
#include <array>
#include <atomic>
#include <locale>
#include <memory_resource>
#include <sstream>
#include <stdexcept>
#include <utility>
#include <vector>

#include "../threads/cases.h"

namespace {

template <int number>
struct Mark : std::locale::facet {
  static inline std::locale::id id;
};
struct Comma : std::numpunct<char> {
  char do_decimal_point() const override { return ','; }
};

std::array<std::locale, threads> locales;

void global_locale() {
  elsewhere([](int) {
    CHECK(std::locale::global(std::locale(std::locale(), new Comma)) == std::locale::classic());
  });
  in_threads([](int number) {
    for (int round = 0; round < 20; ++round) CHECK((std::ostringstream() << 1.5).str() == "1,5");
    // Each node is the first to use one class of facet.
    locales[number] = number % 2 == 0 ? std::locale(std::locale(), new Mark<0>)
                                      : std::locale(std::locale(), new Mark<1>);
  });
  in_threads([](int number) {
    const int other = (number + 1) % threads;
    const std::locale taken = std::exchange(locales[other], std::locale::classic());
    CHECK(std::has_facet<Mark<0>>(taken) == (other % 2 == 0));
    CHECK(std::has_facet<Mark<1>>(taken) == (other % 2 == 1));
  });
}

struct Counted : std::runtime_error {
  Counted() : std::runtime_error("the same for all") { ++alive; }
  Counted(const Counted& other) noexcept : std::runtime_error(other) { ++alive; }
  ~Counted() override { --alive; }
  static inline std::atomic<int> alive;
};

void exceptions() {
  static std::exception_ptr failure = std::make_exception_ptr(Counted());
  in_threads([](int) {
    for (int round = 0; round < 30; ++round) {
      try {
        std::rethrow_exception(failure);
      } catch (const Counted& error) {
        CHECK(std::runtime_error(error).what() == std::string_view("the same for all"));
      }
    }
  });
  CHECK(Counted::alive == 1);
  failure = nullptr;
  CHECK(Counted::alive == 0);
}

void settings() {
  static std::pmr::synchronized_pool_resource pool;
  static const std::new_handler handler = [] { throw Counted(); };
  elsewhere([](int) {
    CHECK(std::pmr::set_default_resource(&pool) == std::pmr::new_delete_resource());
    CHECK(std::set_new_handler(handler) == nullptr);
    std::set_terminate(handler);
  });
  in_threads([](int number) {
    const std::pmr::vector<int> numbers(100, number);
    CHECK(numbers.get_allocator().resource() == &pool && numbers.back() == number);
    CHECK(std::get_new_handler() == handler && std::get_terminate() == handler);
  });
}

}  // namespace

int main(int argc, char** argv) {
  static const Case cases[] = {CASE(global_locale), CASE(exceptions), CASE(settings), {}};
  return run_cases(argc, argv, cases);
}
