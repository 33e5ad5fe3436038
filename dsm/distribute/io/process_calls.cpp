// The rest of the process's state, and calls that only need a private stack because they hand the
// kernel buffers of their own.
#include <netdb.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/utsname.h>
#include <csignal>
#include <ctime>

#include "io/carry.hpp"

namespace edgedsm::distribute {

ON_NODE_ZERO_GIVING(lasting_text, getenv, direct(text))
ON_NODE_ZERO_GIVING(lasting_text, secure_getenv, direct(text))
ON_NODE_ZERO(setenv, direct(text), direct(text))
ON_NODE_ZERO(unsetenv, text)
ON_NODE_ZERO(system, text)
ON_NODE_ZERO(putenv, kept)
ON_NODE_ZERO(clearenv, value)
ON_NODE_ZERO(getpid, value)
ON_NODE_ZERO(getppid, value)
ON_NODE_ZERO(wait, object<int>)
ON_NODE_ZERO(waitpid, value, object<int>)
ON_NODE_ZERO(waitid, value, value, object<siginfo_t>)
ON_NODE_ZERO(wait4, value, object<int>, value, object<rusage>)
ON_NODE_ZERO(getrlimit, value, object<rlimit>)
ON_NODE_ZERO(getrlimit64, value, object<rlimit>)
ON_NODE_ZERO(setrlimit, value, object<rlimit>)
ON_NODE_ZERO(setrlimit64, value, object<rlimit>)
ON_NODE_ZERO(on_exit, value)
ON_NODE_ZERO(__cxa_at_quick_exit, value)

// Functions that keep a state between calls.
ON_NODE_ZERO(rand, value)
ON_NODE_ZERO(srand, value)
ON_NODE_ZERO(random, value)
ON_NODE_ZERO(srandom, value)
ON_NODE_ZERO(lrand48, value)
ON_NODE_ZERO(mrand48, value)
ON_NODE_ZERO(srand48, value)
ON_NODE_ZERO(initstate, value, kept)
ON_NODE_ZERO(setstate, kept)
ON_NODE_ZERO(seed48, kept)
ON_NODE_ZERO(lcong48, kept)
ON_NODE_ZERO(strtok, kept, direct(text))

ON_OWN_NODE(sleep, value)
ON_OWN_NODE(usleep, value)
ON_OWN_NODE(sched_yield, value)
ON_OWN_NODE(clock, value)
ON_OWN_NODE(tzset, value)
ON_OWN_NODE(arc4random, value)
ON_OWN_NODE(arc4random_uniform, value)
ON_OWN_NODE(nanosleep, object<timespec>, object<timespec>)
ON_OWN_NODE(times, object<tms>)
ON_OWN_NODE(getrusage, value, object<rusage>)
ON_OWN_NODE(uname, object<utsname>)
ON_OWN_NODE(sysinfo, object<struct sysinfo>)
ON_OWN_NODE(gethostname, sized(1))
ON_OWN_NODE(getentropy, sized(1))
ON_OWN_NODE(arc4random_buf, sized(1))
ON_OWN_NODE(getrandom, direct(sized(1)))
ON_OWN_NODE(localtime, value)
ON_OWN_NODE(localtime_r, value)
ON_OWN_NODE(mktime, value)
ON_OWN_NODE(ctime, value)
ON_OWN_NODE(ctime_r, value)
ON_OWN_NODE(strftime, value)
ON_OWN_NODE(getpwuid, value)
ON_OWN_NODE(getpwuid_r, value)
ON_OWN_NODE(getpwnam, value)
ON_OWN_NODE(getpwnam_r, value)
ON_OWN_NODE(getgrgid, value)
ON_OWN_NODE(getlogin, value)
ON_OWN_NODE(getaddrinfo, value)
ON_OWN_NODE(gethostbyname, value)

}  // namespace edgedsm::distribute
