// Calls the C and C++ libraries with arguments in shared pages that are protected at that moment.
// `library_calls GROUP` needs two nodes, and writes to the working folder.
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>
#include <string>
#include <string_view>
#include <thread>

#include "edgedsm/edgedsm.hpp"

#define CHECK(condition) check((condition), #condition, __LINE__)

namespace {

void check(bool holds, const char* condition, int line) {
  if (holds) return;
  std::fprintf(stderr, "line %d: %s (%s)\n", line, condition, std::strerror(errno));
  std::exit(1);
}

bool kernel_refuses(const char* path) {
  void* const unwrapped = dlsym(dlopen("libc.so.6", RTLD_LAZY), "access");
  return reinterpret_cast<decltype(&access)>(unwrapped)(path, F_OK) == -1 && errno == EFAULT;
}

/// A shared copy that the other node has just written, so that the kernel refuses it here.
char* cold(std::string_view bytes) {
  const std::size_t size = bytes.size() + 1;
  char* staged = edgedsm::allocate<char>(size);
  staged[bytes.copy(staged, bytes.size())] = '\0';
  char* copy = edgedsm::allocate<char>(size, "cold", 1);
  edgedsm::run(2, [=](int worker) {
    if (worker == 1) std::memcpy(copy, staged, size);
  });
  CHECK(kernel_refuses(copy));
  return copy;
}

template <class T>
T* cold_copy(const T& value) {
  return reinterpret_cast<T*>(cold({reinterpret_cast<const char*>(&value), sizeof value}));
}

char* room(std::size_t bytes) { return cold(std::string(bytes, '?')); }

template <class T>
T* room_for() {
  return reinterpret_cast<T*>(room(sizeof(T)));
}

/// Longer than a stream's buffer, and than one piece of a bounced fread.
std::string long_text() {
  std::string text;
  while (text.size() < 300'000) text += std::to_string(text.size()) + ' ';
  return text;
}

std::string contents(const char* path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

void descriptors() {
  const std::string text = long_text();
  const auto size = static_cast<ssize_t>(text.size());
  const int file = open(cold("data"), O_RDWR | O_CREAT, 0600);
  CHECK(write(file, cold(text), size) == size);
  CHECK(pwrite(file, cold("abc"), 3, size) == 3);
  CHECK(contents("data") == text + "abc");

  char* got = room(size + 10);
  CHECK(lseek(file, 0, SEEK_SET) == 0 && read(file, got, size + 10) == size + 3);
  CHECK(got == text + "abc???????");
  got = room(4);
  CHECK(pread(file, got, 2, size + 1) == 2 && got == std::string("bc??"));
  got = room(4);
  CHECK(read(-1, got, 4) == -1 && errno == EBADF && got == std::string("????"));

  std::string own = "--";
  const std::array<iovec, 3> from{{{cold("12"), 2}, {own.data(), 2}, {cold("345"), 3}}};
  CHECK(ftruncate(file, 0) == 0 && lseek(file, 0, SEEK_SET) == 0);
  CHECK(writev(file, from.data(), 3) == 7);
  CHECK(pwritev(file, cold_copy(iovec{own.data(), 1}), 1, 7) == 1);
  CHECK(contents("data") == "12--345-");
  std::array<iovec, 3> to{{{own.data(), 2}, {room(3), 3}, {room(5), 5}}};
  CHECK(lseek(file, 0, SEEK_SET) == 0 && readv(file, to.data(), 3) == 8 && own == "12");
  CHECK(std::string(static_cast<char*>(to[1].iov_base)) + static_cast<char*>(to[2].iov_base) ==
        "--345-??");
  to[0] = {got = room(2), 2};
  CHECK(preadv(file, to.data(), 1, 4) == 2 && got == std::string("34"));
}

/// With a size that the compiler knows and a length that it does not, _FORTIFY_SOURCE steps in.
void fortified() {
  alignas(4096) static std::array<char, 1 << 16> fixed;
  const auto chill = [] {
    edgedsm::run(2, [](int worker) { worker == 1 ? fixed.fill('?') : void(); });
    CHECK(kernel_refuses(fixed.data()));
  };
  const std::string text = long_text().substr(0, fixed.size());
  std::ofstream("data") << text;
  const volatile std::size_t length = text.size();
  const volatile int flags = O_RDONLY;
  const auto size = static_cast<ssize_t>(text.size());
  const int file = open(cold("data"), flags);
  chill();
  CHECK(read(file, fixed.data(), length) == size && fixed.back() == text.back());
  chill();
  CHECK(pread(file, fixed.data(), length, 0) == size && fixed.back() == text.back());
  chill();
  FILE* stream = std::fopen("data", "r");
  CHECK(std::fread(fixed.data(), length, 1, stream) == 1 && fixed.back() == text.back());
  chill();
  CHECK(std::fseek(stream, 0, SEEK_SET) == 0);
  CHECK(fread_unlocked(fixed.data(), length, 1, stream) == 1 && fixed.back() == text.back());
}

void sockets() {
  const int* ends = reinterpret_cast<int*>(room_for<std::array<int, 2>>());
  CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, const_cast<int*>(ends)) == 0);
  CHECK(send(ends[0], cold("hello"), 5, 0) == 5);
  pollfd* wanted = cold_copy(pollfd{.fd = ends[1], .events = POLLIN, .revents = 0});
  CHECK(poll(wanted, 1, 0) == 1 && wanted->revents == POLLIN);
  char* got = room(6);
  CHECK(recv(ends[1], got, 2, MSG_TRUNC) == 5 && got == std::string("he????"));

  const sockaddr_un name{.sun_family = AF_UNIX, .sun_path = "socket"};
  const auto cold_name = [&] { return reinterpret_cast<sockaddr*>(cold_copy(name)); };
  const int own = socket(AF_UNIX, SOCK_DGRAM, 0);
  CHECK(bind(own, cold_name(), sizeof name) == 0);
  CHECK(sendto(own, cold("one"), 3, 0, cold_name(), sizeof name) == 3);
  auto* from = room_for<sockaddr_un>();
  got = room(3);
  CHECK(recvfrom(own, got, 3, 0, reinterpret_cast<sockaddr*>(from),
                 cold_copy<socklen_t>(sizeof name)) == 3);
  CHECK(got == std::string("one") && from->sun_path == std::string("socket"));

  msghdr message{};
  message.msg_name = cold_name();
  message.msg_namelen = sizeof name;
  message.msg_iov = cold_copy(iovec{cold("two"), 3});
  message.msg_iovlen = 1;
  CHECK(sendmsg(own, cold_copy(message), 0) == 3);
  message.msg_name = from = room_for<sockaddr_un>();
  message.msg_iov = cold_copy(iovec{got = room(2), 2});
  msghdr* answer = cold_copy(message);
  CHECK(recvmsg(own, answer, 0) == 2 && answer->msg_flags == MSG_TRUNC);
  CHECK(got == std::string("tw") && from->sun_path == std::string("socket"));
}

[[gnu::format(printf, 2, 3)]] int print_list(FILE* stream, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int length = std::vfprintf(stream, format, arguments);
  va_end(arguments);
  return length;
}

void stdio() {
  const std::string text = long_text();
  const int size = static_cast<int>(text.size());
  FILE* stream = std::fopen(cold("data"), "w+");
  CHECK(stream != nullptr && std::setvbuf(stream, room(BUFSIZ), _IOFBF, BUFSIZ) == 0);
  CHECK(std::fwrite(cold(text), 1, size, stream) == text.size());
  CHECK(fwrite_unlocked(cold(text), size, 1, stream) == 1);
  CHECK(std::fputs(cold(text), stream) >= 0 && fputs_unlocked(cold(text), stream) >= 0);
  CHECK(std::fprintf(stream, "%d%s", 7, cold(text)) == size + 1);
  CHECK(print_list(stream, "%s!", cold(text)) == size + 1 && std::fflush(stream) == 0);
  CHECK(dprintf(fileno(stream), "%s.", cold(text)) == size + 1);
  CHECK(contents("data") == text + text + text + text + "7" + text + text + "!" + text + ".");

  stream = std::freopen(cold("data"), "r", stream);
  std::setbuf(stream, room(BUFSIZ));  // NOLINT(bugprone-unsafe-functions)
  char* got = room(size);
  CHECK(std::fread(got, size, 1, stream) == 1 && got == text);
  CHECK(std::fgetc(stream) == '0' && std::fseek(stream, -5, SEEK_END) == 0);
  got = room(8);
  CHECK(std::fread(got, 2, 4, stream) == 2 && std::feof(stream) != 0 && got[5] == '?');

  CHECK(std::freopen("data", "w", stdout) != nullptr);
  CHECK(std::puts(cold(text)) >= 0 && std::printf("<%s>", cold(text)) == size + 2);
  CHECK(std::fflush(stdout) == 0 && contents("data") == text + "\n<" + text + ">");
  CHECK(std::fprintf(stream, "%d", 1) < 0);
}

void paths() {
  CHECK(mkdir(cold("folder"), 0700) == 0 && opendir(cold("folder")) != nullptr);
  CHECK(chdir(cold("folder")) == 0);
  char* name = room(4096);
  CHECK(getcwd(name, 4096) == name && std::string_view(name).ends_with("/folder"));
  const int file = creat(cold("a"), 0600);
  CHECK(file >= 0 && truncate(cold("a"), 5) == 0 && chmod(cold("a"), 0400) == 0);
  CHECK(link(cold("a"), cold("b")) == 0 && std::rename(cold("b"), cold("c")) == 0);
  CHECK(symlink(cold("c"), cold("d")) == 0 && access(cold("d"), R_OK) == 0);
  CHECK(openat(AT_FDCWD, cold("d"), O_RDONLY) >= 0);
  name = room(2);
  CHECK(readlink(cold("d"), name, 2) == 1 && name == std::string("c?"));

  auto* status = room_for<struct stat>();
  CHECK(stat(cold("d"), status) == 0 && status->st_size == 5 && status->st_nlink == 2);
  status = room_for<struct stat>();
  CHECK(lstat(cold("d"), status) == 0 && S_ISLNK(status->st_mode));
  status = room_for<struct stat>();
  CHECK(fstat(file, status) == 0 && status->st_mode == (S_IFREG | 0400));
  status = room_for<struct stat>();
  CHECK(fstatat(AT_FDCWD, cold("a"), status, 0) == 0 && status->st_size == 5);
  auto* more = room_for<struct statx>();
  CHECK(statx(AT_FDCWD, cold("a"), 0, STATX_SIZE, more) == 0 && more->stx_size == 5);
  CHECK(statvfs(cold("."), room_for<struct statvfs>()) == 0);

  name = cold("fileXXXXXX");
  CHECK(mkstemp(name) >= 0 && name != std::string("fileXXXXXX") && unlink(cold(name)) == 0);
  name = cold("folderXXXXXX");
  CHECK(mkdtemp(name) == name && rmdir(cold(name)) == 0);
  CHECK(std::remove(cold("a")) == 0 && access(cold("a"), F_OK) == -1 && errno == ENOENT);
}

void process() {
  auto* time = room_for<timespec>();
  CHECK(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, time) == 0 && time->tv_nsec < 1'000'000'000);
  auto* now = room_for<timeval>();
  CHECK(gettimeofday(now, nullptr) == 0 && now->tv_usec < 1'000'000);
  CHECK(nanosleep(cold_copy(timespec{0, 1}), nullptr) == 0);
  auto* used = room_for<rusage>();
  CHECK(getrusage(RUSAGE_SELF, used) == 0 && used->ru_utime.tv_usec < 1'000'000);
  auto* ticks = room_for<tms>();
  CHECK(times(ticks) != -1 && ticks->tms_cutime == 0);
  CHECK(getrlimit(RLIMIT_NOFILE, room_for<rlimit>()) == 0);
  auto* names = room_for<utsname>();
  CHECK(uname(names) == 0 && names->sysname == std::string("Linux"));
  CHECK(getrandom(room(16), 16, 0) == 16);
  CHECK(pipe(reinterpret_cast<int*>(room(2 * sizeof(int)))) == 0);
  CHECK(prlimit(0, RLIMIT_STACK, nullptr, room_for<rlimit>()) == 0);
  CHECK(prctl(PR_GET_NAME, room(16)) == 0 && syscall(SYS_getrandom, room(16), 16, 0) == 16);
  CHECK(select(1, cold_copy(fd_set{}), nullptr, nullptr, cold_copy(timeval{})) == 0);
  std::array<int, 2> ends{};
  const iovec part{cold("abc"), 3};
  CHECK(pipe(ends.data()) == 0 && syscall(SYS_writev, ends[1], cold_copy(part), 1) == 3);
  int* waiting = room_for<int>();
  CHECK(ioctl(ends[0], FIONREAD, waiting) == 0 && *waiting == 3);
  pid_t* spawned = room_for<pid_t>();
  const std::array<char*, 2> words{cold("true"), nullptr};
  CHECK(posix_spawnp(spawned, words[0], nullptr, nullptr, cold_copy(words)->data(), environ) == 0);
  CHECK(waitpid(*spawned, waiting, 0) == *spawned && *waiting == 0);

  // NOLINTBEGIN(bugprone-command-processor)
  CHECK(std::system(cold("exit 3")) == 3 << 8);
  FILE* child = popen(cold("echo x"), "r");
  // NOLINTEND(bugprone-command-processor)
  CHECK(child != nullptr && std::fgetc(child) == 'x' && pclose(child) == 0);
  const pid_t forked = fork();
  if (forked == 0) _exit(4);
  int* status = room_for<int>();
  CHECK(waitpid(forked, status, 0) == forked && *status == 4 << 8);
}

void streams() {
  const std::string text = long_text();
  const auto size = static_cast<std::streamsize>(text.size());
  CHECK(std::ofstream(cold("data")).write(cold(text), size).flush().good());
  char* got = room(text.size());
  CHECK(std::ifstream(cold("data")).read(got, size).good() && got == text);
  std::cout << cold(text) << '\n';
  edgedsm::run(2, [](int worker) {
    if (worker == 1) std::cout << "node " << edsm_node() << '\n';
  });
}

template <class Body>
int status_of_child(Body body) {
  const pid_t child = fork();
  if (child == 0) std::exit(body());
  int status = 0;
  CHECK(waitpid(child, &status, 0) == child);
  return status;
}

/// Neither a child's exit nor its crash disturbs the job.
void children() {
  static volatile int shared = 1;
  edgedsm::run(2, [](int) {
    CHECK(status_of_child([] { return 5; }) == 5 << 8);
    CHECK(status_of_child([] { return execl("/bin/sh", "sh", "-c", "exit 6", nullptr); }) ==
          6 << 8);
    CHECK(WTERMSIG(status_of_child([] { return shared; })) == SIGSEGV);
  });
}

cpu_set_t own_processors() {
  cpu_set_t set;
  CHECK(sched_getaffinity(0, sizeof set, &set) == 0);
  return set;
}

/// Prints how many processors a thread gets from a worker that is bound to one.
void threads() {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
  std::thread([] {
    const cpu_set_t inherited = own_processors();
    std::printf("%d\n", CPU_COUNT(&inherited));
  }).join();
  const cpu_set_t after = own_processors();
  CHECK(CPU_EQUAL(&after, &one));
}

}  // namespace

int main(int argc, char** argv) {
  const std::initializer_list<std::pair<std::string_view, void (*)()>> groups{
      {"descriptors", descriptors},
      {"fortified", fortified},
      {"sockets", sockets},
      {"stdio", stdio},
      {"paths", paths},
      {"process", process},
      {"streams", streams},
      {"threads", threads},
      {"children", children}};
  for (const auto& [name, group] : groups) {
    if (argc != 2 || name != argv[1]) continue;
    group();
    edsm_set_verified(1);
    return 0;
  }
  return 2;
}
