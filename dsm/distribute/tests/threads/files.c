/* Streams, descriptors and the rest of the process's state, from threads on any node. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"

/* These calls are what is tested. */
/* NOLINTBEGIN(bugprone-unsafe-functions, bugprone-unchecked-string-*, bugprone-command-*) */
enum { lines = 20, large = 300000 };

static FILE* stream;
static int ends[2];

static void write_lines(int number) {
  for (int line = 0; line < lines; ++line) {
    if (number == 0) {
      fprintf(stream, "<0 %.1f>\n", line + 0.5); /* waits for those that hold the stream */
      continue;
    }
    flockfile(stream);
    putc_unlocked('<', stream);
    fprintf(stream, "%d %.1f", number, line + 0.5);
    fputs(">\n", stream);
    funlockfile(stream);
  }
}

static void read_lines(int number) {
  int next[threads] = {0};
  double line = 0;
  rewind(stream);
  while (fscanf(stream, "<%d %lf>\n", &number, &line) == 2) CHECK(line == next[number]++ + 0.5);
  for (int at = 0; at < threads; ++at) CHECK(next[at] == lines);
  CHECK(feof_unlocked(stream) && !ferror_unlocked(stream));
  rewind(stream);
  CHECK(!feof_unlocked(stream) && getc_unlocked(stream) == '<' && ftell(stream) == 1);
}

static void open_stream(int number) {
  (void)number;
  CHECK(fopen("missing/file", "r") == NULL && errno == ENOENT);
  stream = fopen("lines", "w+");
}

static void shared_stream(void) {
  elsewhere(open_stream);
  in_threads(write_lines);
  elsewhere(read_lines);
  CHECK(fclose(stream) == 0);
}

static char* typed;

static void read_input(int number) {
  size_t room = 0;
  char word[8];
  CHECK(scanf("%d ", &number) == 1 && number == 42);
  CHECK(getline(&typed, &room, stdin) == 6 && room > 6);
  CHECK(fgets(word, sizeof word, stdin) == word && strcmp(word, "end") == 0);
  CHECK(getchar_unlocked() == EOF && feof_unlocked(stdin));
}

static void standard_input(void) {
  elsewhere(read_input);
  CHECK(strcmp(typed, "typed\n") == 0);
  free(typed);
}

static void end_the_line(int number) {
  (void)number;
  /* These strings are private to the thread's node. */
  const time_t epoch = 0;
  fputs(asctime(gmtime(&epoch)), stdout);
  printf("[%s]", strerror(9999));
  putchar('\n');
}

static void standard_output(void) {
  printf("the epoch: ");
  elsewhere(end_the_line);
}

static void move_large_blocks(int number) {
  char name[16];
  unsigned char on_stack[large];
  unsigned char* on_heap = malloc(large);
  for (int at = 0; at < large; ++at) on_stack[at] = (unsigned char)(at * (number + 1) >> 3);
  sprintf(name, "block%d", number);
  FILE* out = fopen(name, "w");
  CHECK(fwrite(on_stack, 1, large, out) == large && fclose(out) == 0);
  const int in = open(name, O_RDONLY);
  struct stat status;
  CHECK(fstat(in, &status) == 0 && status.st_size == large);
  CHECK(read(in, on_heap, large) == large && memcmp(on_heap, on_stack, large) == 0);
  CHECK(close(in) == 0 && close(-1) == -1 && errno == EBADF);
  free(on_heap);
}

static void large_blocks(void) { in_threads(move_large_blocks); }

/* The reader waits on node 0 while the others' calls go on there. */
static void use_the_pair(int number) {
  if (number != 0) {
    struct iovec parts[2] = {{"a", 1}, {&number, 1}};
    CHECK(writev(ends[1], parts, 2) == 2);
    return;
  }
  int sum = 0;
  for (int sender = 1; sender < threads; ++sender) {
    struct pollfd readable = {ends[0], POLLIN, 0};
    int waiting = 0;
    char message[4];
    CHECK(poll(&readable, 1, -1) == 1 && readable.revents == POLLIN);
    CHECK(ioctl(ends[0], FIONREAD, &waiting) == 0 && waiting == 2);
    CHECK(recv(ends[0], message, sizeof message, 0) == 2 && message[0] == 'a');
    sum += message[1];
  }
  int type = 0;
  socklen_t bytes = sizeof type;
  CHECK(getsockopt(ends[0], SOL_SOCKET, SO_TYPE, &type, &bytes) == 0 && type == SOCK_DGRAM);
  CHECK(sum == 1 + 2 + 3 && fcntl(ends[0], F_GETFD) == FD_CLOEXEC);
}

static void sockets(void) {
  CHECK(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends) == 0);
  in_threads(use_the_pair);
}

static char* folder;

static void list_folder(int number) {
  folder = getcwd(NULL, 0);
  CHECK(close(creat("one", 0600)) == 0 && symlink("one", "two") == 0 &&
        rename("two", "three") == 0);
  char target[8] = "";
  CHECK(readlink("three", target, sizeof target) == 3 && strcmp(target, "one") == 0);
  DIR* directory = opendir(".");
  for (const struct dirent* entry; (entry = readdir(directory)) != NULL;)
    number += (int)strlen(entry->d_name);
  CHECK(number == (int)strlen("."
                              ".."
                              "one"
                              "three") &&
        closedir(directory) == 0);
  CHECK(WEXITSTATUS(system("test -L three && exit 7")) == 7 && chdir("..") == 0);
}

static void folders(void) {
  CHECK(mkdir("inner", 0700) == 0 && chdir("inner") == 0);
  elsewhere(list_folder);
  CHECK(strcmp(strrchr(folder, '/'), "/inner") == 0 && access("inner/one", F_OK) == 0);
  free(folder);
}

static const char* setting;
static long drawn[2];
static double fraction;
static pid_t process;

static void say_goodbye(void) { printf("goodbye from node %d\n", edsm_node()); }

static void use_the_state(int number) {
  (void)number;
  setting = getenv("FROM_MAIN");
  setenv("FROM_THREAD", "2", 1);
  drawn[0] = rand();
  drawn[1] = lrand48();
  fraction = drand48();
  CHECK(strcmp(strtok(NULL, " "), "second") == 0 && getpid() == process);
  atexit(say_goodbye);
}

static void process_state(void) {
  char words[] = "first second";
  strtok(words, " ");
  setenv("FROM_MAIN", "1", 1);
  process = getpid();
  srand(7);
  srand48(7);
  elsewhere(use_the_state);
  CHECK(strcmp(setting, "1") == 0 && strcmp(getenv("FROM_THREAD"), "2") == 0);
  srand(7);
  srand48(7);
  CHECK(drawn[0] == rand() && drawn[1] == lrand48() && fraction == drand48());
}

static void spawn_child(int number) {
  char script[32];
  char line[16];
  char* words[] = {"sh", "-c", script, NULL};
  int own_ends[2];
  posix_spawn_file_actions_t actions;
  pid_t child = 0;
  int status = 0;
  sprintf(script, "echo $FROM_MAIN; exit %d", number);
  CHECK(pipe2(own_ends, O_CLOEXEC) == 0 && posix_spawn_file_actions_init(&actions) == 0);
  CHECK(posix_spawn_file_actions_adddup2(&actions, own_ends[1], STDOUT_FILENO) == 0);
  CHECK(posix_spawnp(&child, "sh", &actions, NULL, words, environ) == 0);
  CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == number);
  CHECK(read(own_ends[0], line, sizeof line) == 6 && memcmp(line, "given\n", 6) == 0);
  posix_spawn_file_actions_destroy(&actions);
}

static void children(void) {
  setenv("FROM_MAIN", "given", 1);
  in_threads(spawn_child);
}

static char *mapped, *anonymous;

static void map_file(int number) {
  (void)number;
  CHECK(mmap(NULL, 1, PROT_READ, MAP_PRIVATE, -1, 0) == MAP_FAILED && errno == EBADF);
  mapped = mmap(NULL, large, PROT_READ, MAP_PRIVATE, ends[0], getpagesize());
}

static void read_mappings(int number) {
  CHECK(strcmp(mapped + 5, "mapped") == 0 && anonymous[number] == 0);
  anonymous[number] = 1;
}

static void mappings(void) {
  ends[0] = open("mapped", O_RDWR | O_CREAT, 0600);
  CHECK(pwrite(ends[0], "mapped", 6, getpagesize() + 5) == 6);
  anonymous = mmap(NULL, large, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  elsewhere(map_file);
  in_threads(read_mappings);
  anonymous = mremap(anonymous, large, 2 * large, MREMAP_MAYMOVE);
  CHECK(memcmp(anonymous, "\1\1\1\1", threads + 1) == 0);
  CHECK(madvise(anonymous, 1, MADV_DONTNEED) == 0 && anonymous[0] == 0);
  CHECK(munmap(mapped, large) == 0 && munmap(anonymous, 2 * large) == 0);
}

static struct timespec read_elsewhere;

static void read_clock(int number) {
  (void)number;
  const struct timespec soon = from_now(CLOCK_MONOTONIC, 1);
  CHECK(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &soon, NULL) == 0);
  read_elsewhere = from_now(CLOCK_MONOTONIC, 0);
}

/* The test sets the other nodes' clocks days ahead. */
static void clocks(void) {
  const time_t before = from_now(CLOCK_MONOTONIC, 0).tv_sec;
  elsewhere(read_clock);
  CHECK(labs(read_elsewhere.tv_sec - before) < for_ever_ms / 1000);
}

/* `errno` is private to its thread's node. */
static void keep_private_text(int number) { putenv((char*)&errno + number); }
static void private_argument(void) { elsewhere(keep_private_text); }

/* NOLINTEND(bugprone-unsafe-functions, bugprone-unchecked-string-*, bugprone-command-*) */

int main(int argc, char** argv) {
  static const struct Case cases[] = {
      CASE(shared_stream), CASE(standard_input), CASE(standard_output),  CASE(large_blocks),
      CASE(sockets),       CASE(folders),        CASE(process_state),    CASE(mappings),
      CASE(clocks),        CASE(children),       CASE(private_argument), {NULL, NULL}};
  CHECK(chdir(getenv("FOLDER")) == 0);
  return run_cases(argc, argv, cases);
}
