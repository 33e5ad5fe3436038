#include "ocean.hpp"

int main(int argc, char** argv) {
  return splash::run_main(argc, argv, [](int count, char** words) {
    return splash::ocean::program(count, words, splash::ocean::Layout::contiguous);
  });
}
