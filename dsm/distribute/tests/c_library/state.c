/* What the C library allocates, returns and remembers, used by threads on other nodes. Most cases
 * make a result on one node and check it on all. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <argz.h>
#include <arpa/inet.h>
#include <ctype.h>
#include <dirent.h>
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <error.h>
#include <execinfo.h>
#include <fcntl.h>
#include <ftw.h>
#include <getopt.h>
#include <glob.h>
#include <grp.h>
#include <iconv.h>
#include <ifaddrs.h>
#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <netdb.h>
#include <pwd.h>
#include <regex.h>
#include <sched.h>
#include <search.h>
#include <signal.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>
#include <wordexp.h>

#include "../threads/cases.h"

/* NOLINTBEGIN(bugprone-unsafe-functions, bugprone-unchecked-string-*, bugprone-command-*) */
/* NOLINTBEGIN(bugprone-multi-level-implicit-pointer-conversion) */

static int same(const char* one, const char* other) {
  return one != NULL && strcmp(one, other) == 0;
}

/* `make` runs on another node than main's, and then `check` on every node. */
#define MADE_ELSEWHERE(name)  \
  static void name(void) {    \
    elsewhere(make_##name);   \
    in_threads(check_##name); \
  }
#define STEP(name) static void name(__attribute__((unused)) int number)

static void write_file(const char* path, const char* text) {
  FILE* file = fopen(path, "w");
  CHECK(file != NULL && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int file_holds(const char* path, const char* text) {
  char found[256] = "";
  const int file = open(path, O_RDONLY);
  CHECK(read(file, found, sizeof found - 1) >= 0 && close(file) == 0);
  return same(found, text);
}

static struct tm* calendar;
static char* date;
static struct tm filled;
STEP(make_time_zone) {
  CHECK(setenv("TZ", "EAST-3SUMMER,M3.1.0,M10.1.0", 1) == 0);
  const time_t july = 181L * 86400;
  date = ctime(&july);
  calendar = localtime(&july);
  CHECK(localtime_r(&july, &filled) == &filled);
}
STEP(check_time_zone) {
  CHECK(calendar->tm_hour == 4 && same(calendar->tm_zone, "SUMMER") &&
        same(filled.tm_zone, "SUMMER"));
  CHECK(same(date, "Wed Jul  1 04:00:00 1970\n"));
  CHECK(same(tzname[0], "EAST") && same(tzname[1], "SUMMER") && timezone == -3L * 3600 && daylight);
  struct tm morning = {.tm_year = 70, .tm_mday = 1, .tm_hour = 3, .tm_isdst = -1};
  char text[32];
  CHECK(mktime(&morning) == 0 && strftime(text, sizeof text, "%Z %s", &morning) &&
        same(text, "EAST 0"));
}
MADE_ELSEWHERE(time_zone)

static char* arguments[] = {"tool", "input", "--size", "12", "-q", NULL};
static int size_flag;
STEP(make_options) {
  const struct option known[] = {{"size", required_argument, &size_flag, 7}, {NULL, 0, NULL, 0}};
  opterr = 0;
  CHECK(getopt_long(5, arguments, "", known, NULL) == 0);
}
STEP(check_options) { CHECK(size_flag == 7 && same(optarg, "12") && optind == 4 && opterr == 0); }
STEP(start_again) { optind = 0; }
static void options(void) {
  elsewhere(make_options);
  in_threads(check_options);
  CHECK(getopt(5, arguments, "") == '?' && optopt == 'q');
  CHECK(getopt(5, arguments, "") == -1 && same(arguments[optind], "input"));
  elsewhere(start_again);
  CHECK(getopt(3, (char*[]){"tool", "-a", "b", NULL}, "a:") == 'a' && same(optarg, "b"));
}

static int lists(const char* entry) {
  for (char** each = environ; *each != NULL; ++each) {
    if (same(*each, entry)) return 1;
  }
  return 0;
}
static char lent_entry[] = "LENT=one";
STEP(change_environment) {
  CHECK(setenv("COLOUR", "red", 1) == 0 && setenv("COLOUR", "blue", 0) == 0);
  CHECK(setenv("GONE", "soon", 1) == 0 && unsetenv("GONE") == 0 && putenv(lent_entry) == 0);
  CHECK(setenv("A=B", "", 1) == -1 && errno == EINVAL);
  memcpy(lent_entry + 5, "two", 4);
}
STEP(check_changed_environment) {
  CHECK(lists("COLOUR=red") && !lists("GONE=soon") && same(getenv("LENT"), "two"));
  CHECK(system("test $COLOUR$LENT$GONE = redtwo") == 0);
}
STEP(assign_environment) {
  static char* own[] = {"ONLY=this", NULL};
  environ = own;
}
STEP(check_assigned_environment) {
  CHECK(same(getenv("ONLY"), "this") && getenv("COLOUR") == NULL);
  pid_t child = 0;
  int status = -1;
  char* words[] = {"sh", "-c", "test $ONLY$COLOUR = this", NULL};
  CHECK(posix_spawn(&child, "/bin/sh", NULL, NULL, words, environ) == 0);
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}
static void environment(void) {
  elsewhere(change_environment);
  in_threads(check_changed_environment);
  char** const earlier = environ;
  elsewhere(assign_environment);
  in_threads(check_assigned_environment);
  environ = earlier;
}

STEP(redirect) {
  stdout = fopen("out", "w");
  stderr = fopen("errors", "w");
  stdin = fopen("in", "r");
  program_invocation_short_name = "short";
  program_invocation_name = "long";
}
STEP(print_a_mark) { CHECK(putchar('x') == 'x'); }
STEP(complain) {
  int read = 0;
  CHECK(scanf("%d", &read) == 1 && printf("%d", read) == 2 && puts("") >= 0);
  errno = ENOENT;
  perror("first");
  errno = EPERM;
  warn("second %d", 2);
  error(0, 0, "third");
}
static void standard_streams(void) {
  FILE* const earlier[] = {stdin, stdout, stderr};
  write_file("in", "57");
  elsewhere(redirect);
  in_threads(print_a_mark);
  elsewhere(complain);
  const int closed = fclose(stdin) | fclose(stdout) | fclose(stderr);
  stdin = earlier[0], stdout = earlier[1], stderr = earlier[2];
  CHECK(closed == 0 && file_holds("out", "xxxx57\n") && error_message_count == 1);
  CHECK(file_holds("errors",
                   "first: No such file or directory\n"
                   "short: second 2: Operation not permitted\nlong: third\n"));
}

static const char* locale_name;
static const char* code_set;
static const struct lconv* conventions;
static wctype_t letters;
static wctrans_t to_upper;
STEP(make_global_locale) {
  CHECK(setlocale(LC_ALL, "no such locale") == NULL && setenv("LC_ALL", "C.utf8", 1) == 0);
  locale_name = setlocale(LC_ALL, "");
  code_set = nl_langinfo(CODESET);
  conventions = localeconv();
  letters = wctype("alpha");
  to_upper = wctrans("toupper");
}
STEP(check_global_locale) {
  CHECK(same(locale_name, "C.utf8") && same(code_set, "UTF-8") &&
        same(conventions->decimal_point, "."));
  wchar_t wide = 0;
  CHECK(mbtowc(&wide, "\xc3\xa9", 2) == 2 && iswctype(wide, letters) &&
        towctrans(wide, to_upper) == 0xc9);
}
static void global_locale(void) {
  elsewhere(make_global_locale);
  in_threads(check_global_locale);
  CHECK(setlocale(LC_ALL, "C") != NULL && unsetenv("LC_ALL") == 0);
}

STEP(speaks_utf8) { CHECK(MB_CUR_MAX > 1 && iswalpha(0xe9)); }
STEP(speaks_ascii) { CHECK(MB_CUR_MAX == 1); }
/* Run it first, while no other node has had a thread. */
static void early_locale(void) {
  CHECK(setlocale(LC_NUMERIC, "C.utf8") != NULL && setlocale(LC_CTYPE, "C.utf8") != NULL);
  in_threads(speaks_utf8);
  CHECK(setlocale(LC_ALL, "C") != NULL);
  in_threads(speaks_ascii);
}

static locale_t own_locale;
STEP(make_thread_locale) {
  CHECK(newlocale(LC_ALL_MASK, "no such locale", NULL) == NULL && errno == ENOENT);
  const locale_t first = newlocale(LC_CTYPE_MASK, "C.utf8", duplocale(LC_GLOBAL_LOCALE));
  own_locale = duplocale(first);
  freelocale(first);
}
STEP(check_thread_locale) {
  CHECK(towupper_l(0xe9, own_locale) == 0xc9 && isalpha_l('a', own_locale) && MB_CUR_MAX == 1);
  CHECK(uselocale(own_locale) == LC_GLOBAL_LOCALE && MB_CUR_MAX > 1);
  regex_t one_letter;
  CHECK(regcomp(&one_letter, "^[[:alpha:]]$", REG_NOSUB) == 0);
  CHECK(regexec(&one_letter, "\xc3\xa9", 0, NULL, 0) == 0);
  regfree(&one_letter);
}
static void thread_locale(void) {
  elsewhere(make_thread_locale);
  in_threads(check_thread_locale);
  in_threads(speaks_ascii); /* on the workers of threads that ended in another locale */
  freelocale(own_locale);
}

static regex_t pattern;
static iconv_t converters[threads];
STEP(make_patterns) {
  CHECK(regcomp(&pattern, "([a-z]+)=([0-9]+)", REG_EXTENDED) == 0);
  for (int at = 0; at < threads; ++at) converters[at] = iconv_open("UTF-8", "UCS-2LE");
}
STEP(check_patterns) {
  regmatch_t parts[3];
  CHECK(regexec(&pattern, " key=42", 3, parts, 0) == 0 && parts[2].rm_so == 5 &&
        parts[2].rm_eo == 7);
  CHECK(regexec(&pattern, "key", 0, NULL, 0) == REG_NOMATCH);
  char from[] = {(char)0xe9, 0};
  char to[4] = "";
  char* in = from;
  char* out = to;
  size_t in_left = 2;
  size_t out_left = 3;
  CHECK(iconv(converters[number], &in, &in_left, &out, &out_left) == 0 && same(to, "\xc3\xa9"));
  CHECK(out_left == 1 && iconv_close(converters[number]) == 0);
}
MADE_ELSEWHERE(patterns)

static void* tree;
static char* packed;
static size_t packed_bytes;
static char* const names[] = {"oak", "ash", "elm", "yew"};
static int compare_texts(const void* one, const void* other) { return strcmp(one, other); }
STEP(make_containers) {
  CHECK(hcreate(16) && argz_create_sep("a:bc", ':', &packed, &packed_bytes) == 0);
  for (int at = 0; at < threads; ++at) {
    CHECK(tsearch(names[at], &tree, compare_texts) && hsearch((ENTRY){names[at], &packed}, ENTER));
  }
}
STEP(check_containers) {
  CHECK(*(char**)tfind(names[number], &tree, compare_texts) == names[number]);
  CHECK(hsearch((ENTRY){names[number], NULL}, FIND)->data == &packed);
  CHECK(hsearch((ENTRY){"fir", NULL}, FIND) == NULL && same(packed + 2, "bc"));
}
static void keep(void* key) { (void)key; }
static void containers(void) {
  elsewhere(make_containers);
  in_threads(check_containers);
  tdestroy(tree, keep);
  hdestroy();
  free(packed);
}

static struct addrinfo* addresses;
static struct ifaddrs* interfaces;
static struct passwd* user;
static struct group* users_group;
static struct hostent* host;
static const char* texts[3];
static char** symbols;
STEP(make_look_ups) {
  const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV | AI_CANONNAME};
  CHECK(getaddrinfo("127.0.0.1", "80", &hints, &addresses) == 0 && getifaddrs(&interfaces) == 0);
  user = getpwuid(0);
  users_group = getgrgid(0);
  host = gethostbyname("127.0.0.1");
  int point = 0;
  int negative = 0;
  texts[2] = ecvt(1.25, 3, &point, &negative);
  void* frame = NULL;
  symbols = backtrace_symbols(&frame, backtrace(&frame, 1));
  CHECK(lgamma(-0.5) > 0);
}
STEP(check_look_ups) {
  CHECK(same(addresses->ai_canonname, "127.0.0.1") && addresses->ai_next != NULL);
  char service[8];
  const struct addrinfo* second = addresses->ai_next;
  CHECK(getnameinfo(second->ai_addr, second->ai_addrlen, NULL, 0, service, 8, NI_NUMERICSERV) == 0);
  CHECK(same(service, "80") && same(interfaces->ifa_name, "lo"));
  CHECK(same(user->pw_name, "root") && same(users_group->gr_name, "root") &&
        host->h_addr_list[0][0] == 127);
  CHECK(same(texts[0], "Unknown error 12345") && same(texts[1], "127.0.0.2") &&
        same(texts[2], "125"));
  CHECK(strchr(symbols[0], '[') != NULL && signgam == -1);
}
static void look_ups(void) {
  /* These two last only as long as the thread that asks for them. */
  texts[0] = strerror(12345);
  texts[1] = inet_ntoa((struct in_addr){htonl(0x7f000002)});
  elsewhere(make_look_ups);
  in_threads(check_look_ups);
  freeaddrinfo(addresses);
  freeifaddrs(interfaces);
  free(symbols);
}

static glob_t matches;
static wordexp_t expanded;
static struct dirent** entries;
static _Thread_local int visits;
static int visit(const char* path, const struct stat* status, int type, struct FTW* place) {
  if (type == FTW_F) CHECK(status->st_size == 1 && file_holds(path, path + place->base));
  ++visits;
  return 0;
}
static int is_visible(const struct dirent* entry) { return ++visits && entry->d_name[0] != '.'; }
STEP(make_folders) {
  CHECK(mkdir("tree", 0700) == 0);
  write_file("tree/b", "b");
  write_file("tree/a", "a");
  CHECK(nftw("tree", visit, 4, FTW_PHYS) == 0 && visits == 3);
  CHECK(scandir("tree", &entries, is_visible, alphasort) == 2 && visits == 7);
  CHECK(glob("tree/b*", 0, NULL, &matches) == 0 &&
        glob("tree/a*", GLOB_APPEND, NULL, &matches) == 0);
  CHECK(setenv("WORD", "tree", 1) == 0 && wordexp("$WORD/*", &expanded, 0) == 0);
}
STEP(check_folders) {
  CHECK(same(entries[0]->d_name, "a") && same(entries[1]->d_name, "b"));
  CHECK(matches.gl_pathc == 2 && same(matches.gl_pathv[0], "tree/b") &&
        same(matches.gl_pathv[1], "tree/a"));
  CHECK(expanded.we_wordc == 2 && same(expanded.we_wordv[1], "tree/b"));
}
static void folders(void) {
  elsewhere(make_folders);
  in_threads(check_folders);
  CHECK(nftw("tree", visit, 4, FTW_PHYS) == 0 && visits == 3);
  globfree(&matches);
  wordfree(&expanded);
}

static FILE* in_memory;
static char* memory_text;
static size_t memory_bytes;
static char* scanned[3];
static ssize_t count_bytes(void* total, const char* data, size_t bytes) {
  CHECK(data[0] == 'a');
  *(size_t*)total += bytes;
  return (ssize_t)bytes;
}
STEP(make_own_streams) {
  in_memory = open_memstream(&memory_text, &memory_bytes);
  CHECK(fflush(in_memory) == 0 && same(memory_text, "") && memory_bytes == 0);
  size_t total = 0;
  FILE* counter = fopencookie(&total, "w", (cookie_io_functions_t){.write = count_bytes});
  CHECK(fputs("abc", counter) >= 0 && total == 0 && fclose(counter) == 0 && total == 3);
  write_file("words", "1 skipped ]x] last");
  FILE* words = fopen("words", "r");
  int first = 0;
  int length = 0;
  CHECK(fscanf(words, "%d %*s%n %m[]x] %ms", &first, &length, &scanned[0], &scanned[1]) == 3);
  CHECK(fclose(words) == 0 && sscanf("7 text", "%2$d %1$ms", &scanned[2], &first) == 2);
}
STEP(check_own_streams) {
  CHECK(same(scanned[0], "]x]") && same(scanned[1], "last") && same(scanned[2], "text"));
  CHECK(fprintf(in_memory, "%5000d", 1) == 5000);
}
STEP(check_memory_text) {
  CHECK(memory_bytes == 5000UL * threads && strlen(memory_text) == memory_bytes);
}
static void own_streams(void) {
  elsewhere(make_own_streams);
  in_threads(check_own_streams);
  CHECK(ftell(in_memory) == 5000L * threads && fclose(in_memory) == 0);
  in_threads(check_memory_text);
  free(memory_text);
}

STEP(make_generators) { lcong48((unsigned short[]){0, 0, 0, 2, 0, 0, 1}); }
STEP(check_generators) {
  unsigned short state[3] = {5, 0, 0};
  nrand48(state);
  CHECK(state[0] == 11);
}
MADE_ELSEWHERE(generators)

/* Pages that no thread has touched, and which the kernel therefore cannot. */
static void* untouched(void) { return edsm_alloc(1 << 16, "untouched", 0); }
STEP(call_the_kernel) {
  CHECK(getresuid(untouched(), untouched(), untouched()) == 0 &&
        sched_getparam(0, untouched()) == 0);
  CHECK(prlimit(0, RLIMIT_STACK, NULL, untouched()) == 0 && prctl(PR_GET_NAME, untouched()) == 0);
  CHECK(clock_getres(CLOCK_THREAD_CPUTIME_ID, untouched()) == 0 && sigpending(untouched()) == 0);
  CHECK(syscall(SYS_getrandom, untouched(), 16, 0) == 16 && syscall(SYS_getpid) == getpid());
  CHECK(syscall(SYS_clock_gettime, CLOCK_MONOTONIC, untouched()) == 0);
  CHECK(syscall(SYS_sched_getaffinity, 0, 1024, untouched()) > 0);

  int* const ends = untouched();
  int* const waiting = untouched();
  char* const received = untouched();
  CHECK(syscall(SYS_socketpair, AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
  CHECK(syscall(SYS_writev, ends[0], &(struct iovec){untouched(), 3}, 1) == 3);
  CHECK(ioctl(ends[1], FIONREAD, waiting) == 0 && *waiting == 3);
  CHECK(select(ends[1] + 1, untouched(), NULL, NULL, untouched()) == 0);
  CHECK(syscall(SYS_read, ends[1], untouched(), 8) == 3);
  struct mmsghdr out = {{.msg_iov = &(struct iovec){"hi", 2}, .msg_iovlen = 1}, 0};
  struct mmsghdr in = {{.msg_iov = &(struct iovec){received, 8}, .msg_iovlen = 1}, 0};
  CHECK(sendmmsg(ends[0], &out, 1, 0) == 1 && recvmmsg(ends[1], &in, 1, 0, NULL) == 1);
  CHECK(in.msg_len == 2 && same(received, "hi") && close(ends[0]) == 0 && close(ends[1]) == 0);
}
static void system_calls(void) { in_threads(call_the_kernel); }

STEP(ask_about_itself) {
  pthread_attr_t attributes;
  void* low = NULL;
  size_t bytes = 0;
  CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
  CHECK(pthread_attr_getstack(&attributes, &low, &bytes) == 0);
  CHECK((size_t)((char*)&bytes - (char*)low) < bytes);
}
static void own_thread(void) { in_threads(ask_about_itself); }

static int (*found_fork)(void);
STEP(make_found_symbols) { found_fork = dlsym(RTLD_DEFAULT, "fork"); }
STEP(check_found_symbols) {
  void* const library = dlopen("libc.so.6", RTLD_LAZY);
  CHECK(dlsym(library, "optind") == &optind && dlsym(library, "fopen") == (void*)fopen);
}
MADE_ELSEWHERE(found_symbols)
static void found_refusal(void) {
  elsewhere(make_found_symbols);
  found_fork();
}

static void say_last_words(void) { CHECK(puts("last words") >= 0 && fflush(stdout) == 0); }
STEP(exit_quickly) { quick_exit(0); }
static void quick_end(void) {
  CHECK(at_quick_exit(say_last_words) == 0);
  elsewhere(exit_quickly);
}

static void replaced_child(void) {
  const pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
  if (child == 0) _exit(execlp("true", "true", NULL));
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}
static void cancelled_thread(void) { pthread_cancel(pthread_self()); }
STEP(ask_for_a_ring) { syscall(SYS_io_setup, 1, untouched()); }
static void unknown_system_call(void) { elsewhere(ask_for_a_ring); }

/* NOLINTEND(bugprone-multi-level-implicit-pointer-conversion) */
/* NOLINTEND(bugprone-unsafe-functions, bugprone-unchecked-string-*, bugprone-command-*) */

int main(int argc, char** argv) {
  static const struct Case cases[] = {
      CASE(early_locale),        CASE(time_zone),     CASE(options),        CASE(environment),
      CASE(standard_streams),    CASE(global_locale), CASE(thread_locale),  CASE(patterns),
      CASE(containers),          CASE(look_ups),      CASE(folders),        CASE(own_streams),
      CASE(generators),          CASE(system_calls),  CASE(own_thread),     CASE(found_symbols),
      CASE(found_refusal),       CASE(quick_end),     CASE(replaced_child), CASE(cancelled_thread),
      CASE(unknown_system_call), {NULL, NULL}};
  CHECK(chdir(getenv("FOLDER")) == 0);
  return run_cases(argc, argv, cases);
}
