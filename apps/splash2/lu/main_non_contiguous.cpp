#include "lu.hpp"

int main(int argc, char** argv) {
  return splash::run_main(argc, argv, [](int count, char** words) {
    return splash::lu::program(count, words, splash::lu::Layout::non_contiguous);
  });
}
