// Programs whose data does not fit on one node. The arguments are a case's name and a size in MiB.
#include <fcntl.h>
#include <omp.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <locale>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr long words_a_mebibyte = 1 << 17;
constexpr long words_a_page = 512;
long words;
std::atomic<long> mistakes;

long value_at(long at) { return 3 * at + 1; }

long* written_by_main() {
  long* const data = new long[words];
  for (long at = 0; at < words; ++at) data[at] = value_at(at);
  return data;
}

long* written_by_all(long count = words) {
  long* const data = new long[count];
#pragma omp parallel for
  for (long at = 0; at < count; ++at) data[at] = value_at(at);
  return data;
}

void check(const long* data, long added = 0) {
  long wrong = 0;
  for (long at = 0; at < words; ++at) wrong += data[at] != value_at(at) + added ? 1 : 0;
  mistakes += wrong;
}

/// Every page gets a diff from every node.
void all_write_each_page() {
  long* const data = written_by_main();
#pragma omp parallel for schedule(static, 64)
  for (long at = 0; at < words; ++at) ++data[at];
  check(data, 1);
}

void atomics_in_each_page() {
  long* const data = written_by_main();
#pragma omp parallel
  for (long at = 0; at < words; at += 8 * words_a_page) {
    for (int time = 0; time < 8; ++time) std::atomic_ref(data[at]).fetch_add(1);
  }
  for (long at = 0; at < words; at += 8 * words_a_page) data[at] -= 8L * omp_get_max_threads();
  check(data);
}

/// Between any two pages of the stream, `main` reads a page of the hot array.
void stream_beside_hot_pages() {
  constexpr long hot_words = 8 * words_a_mebibyte;
  const long* const stream = written_by_all();
  const long* const hot = written_by_all(hot_words);
  for (long at = 0; at < words; at += words_a_page) {
    const long place = at * 7919 % hot_words;
    mistakes += stream[at] != value_at(at) || hot[place] != value_at(place) ? 1 : 0;
  }
}

void through_a_file() {
  std::FILE* const file = std::tmpfile();
  const long bytes = words * 8;
  long* const data = written_by_main();
  mistakes += write(fileno(file), data, bytes) != bytes ? 1 : 0;
  std::fill_n(data, words, 0);
  mistakes += pread(fileno(file), data, bytes, 0) != bytes ? 1 : 0;
  check(data);
  std::fclose(file);
}

/// Each large write must stay in one piece, on nodes that have room for it.
void appends_side_by_side() {
  std::FILE* const file = std::tmpfile();
  fcntl(fileno(file), F_SETFL, O_APPEND);
  const long bytes = words * 8;
#pragma omp parallel
  {
    const std::string own(bytes, static_cast<char>('a' + omp_get_thread_num()));
#pragma omp barrier
    mistakes += write(fileno(file), own.data(), bytes) != bytes ? 1 : 0;
  }
  std::string part(bytes, 0);
  for (off_t at = 0; pread(fileno(file), part.data(), bytes, at) == bytes; at += bytes)
    mistakes += part.find_first_not_of(part[0]) != std::string::npos ? 1 : 0;
  std::fclose(file);
}

/// The locale lies in a shared page, which the thread that evicts must never need.
void with_own_locale() {
  struct Comma : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
  };
  std::locale::global(std::locale(std::locale(), new Comma));
  check(written_by_main());
}

/// The first number after `key` in this node's /proc/self/status, in MiB.
long status_mebibytes(const std::string& key) {
  std::string word;
  std::ifstream status("/proc/self/status");
  while (status >> word && word != key) {
  }
  long kibibytes = 0;
  status >> kibibytes;
  return kibibytes / 1024;
}

/// Makes as many locks as `words`, and waits until node 0 has given back half of what they took.
void use_locks_once(bool destroys) {
  const long before = status_mebibytes("RssAnon:");
  std::vector<pthread_mutex_t> locks(words, PTHREAD_MUTEX_INITIALIZER);
#pragma omp parallel for
  for (pthread_mutex_t& lock : locks) {
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
  }
  const long taken = status_mebibytes("RssAnon:") - before;
  if (destroys) {
    for (pthread_mutex_t& lock : locks) pthread_mutex_destroy(&lock);
  } else {
    std::vector<pthread_mutex_t>().swap(locks);
  }
  while (status_mebibytes("RssAnon:") - before > taken / 2) usleep(20'000);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  words = std::stol(arguments[2]) * words_a_mebibyte;
  const std::map<std::string, void (*)()> cases{{"main-writes", [] { check(written_by_main()); }},
                                                {"main-reads", [] { check(written_by_all()); }},
                                                {"all-read",
                                                 [] {
                                                   const long* const data = written_by_all();
#pragma omp parallel
                                                   check(data);
                                                 }},
                                                {"all-write-each-page", all_write_each_page},
                                                {"atomics", atomics_in_each_page},
                                                {"stream", stream_beside_hot_pages},
                                                {"file", through_a_file},
                                                {"appends", appends_side_by_side},
                                                {"locale", with_own_locale},
                                                {"locks-destroyed", [] { use_locks_once(true); }},
                                                {"locks-freed", [] { use_locks_once(false); }}};
  cases.at(arguments[1])();
  std::printf("%ld mistakes, and node 0 has had %ld MiB\n", mistakes.load(),
              status_mebibytes("VmHWM:"));
}
