// Symbols that a distributed program must not use. The linker warns of each, and the job ends with
// the reason when a thread calls one. ON_ONE_NODE allows them in a job of one node.
REFUSED("a child process would have none of the program's memory; use posix_spawn, system or popen",
        "fork __fork _Fork forkpty daemon clone __clone")
REFUSED("it takes only threads that the C library has made itself",
        "pthread_cancel pthread_setschedparam pthread_setschedprio pthread_gettid_np")
REFUSED("mutexes are the DSM's locks, which are neither robust nor have a ceiling",
        R"(pthread_mutex_consistent pthread_mutex_consistent_np pthread_mutex_getprioceiling
        pthread_mutex_setprioceiling)")
REFUSED("a named semaphore belongs to one machine; use sem_init", "sem_open sem_close sem_unlink")
REFUSED("it would miss the threads' own lists of cleanup handlers; use pthread_cleanup_push",
        R"(_pthread_cleanup_push _pthread_cleanup_pop __pthread_register_cancel_defer
        __pthread_unregister_cancel_restore)")

ON_ONE_NODE("it would start or replace the process of one node; use posix_spawn, system or popen",
            R"(vfork __vfork execl execle execlp execv execve execveat execvp execvpe fexecve
            pidfd_spawn pidfd_spawnp login_tty)")
ON_ONE_NODE("the runtime must know which stack a thread is on",
            "getcontext makecontext setcontext swapcontext sigreturn")
ON_ONE_NODE("the C library's own threads would use the program's buffers",
            "aio_* lio_listio lio_listio64 getaddrinfo_a gai_cancel gai_error gai_suspend mq_notify")
ON_ONE_NODE("it returns node 0's private memory; use nftw", "fts_* fts64_*")
ON_ONE_NODE("it takes too many arguments to be sent to node 0; use re_search or re_match",
            "re_search_2 re_match_2")
ON_ONE_NODE("its buffer would be private to node 0; use open_memstream", "open_wmemstream")
ON_ONE_NODE("it has no bound on what it stores; use fgets", "gets __gets_chk")
ON_ONE_NODE("its memory would be private to one node; use malloc",
            "brk sbrk __sbrk __curbrk ___brk_addr shmat shmdt remap_file_pages")
ON_ONE_NODE("the kernel would use the program's pages while the DSM protects them",
            R"(vmsplice process_vm_readv process_vm_writev process_madvise process_mrelease ptrace
            pkey_* mseal mlock2 mlockall
            profil sprofil name_to_handle_at open_by_handle_at fanotify_*)")
ON_ONE_NODE("it would act on the signals of one node; use sigaction, pthread_sigmask and pthread_kill",
            R"(gsignal ssignal __sigaction __sigpause __sigsuspend __xpg_sigpause sigblock siggetmask
            sigpause sigset sigsetmask sigstack tgkill pidfd_send_signal __libc_allocate_rtsig)")
ON_ONE_NODE("it would change the privileges or the surroundings of one node's process alone",
            R"(setuid seteuid setreuid setresuid setfsuid setgid setegid setregid setresgid setfsgid
            setgroups initgroups capset setlogin chroot pivot_root setns unshare personality vlimit
            arch_prctl __arch_prctl modify_ldt ioperm iopl dlmopen pthread_setattr_default_np)")
ON_ONE_NODE("it would administer one host alone",
            R"(acct adjtime __adjtimex clock_adjtime clock_settime settimeofday init_module
            delete_module klogctl mount mount_setattr move_mount umount umount2 fsconfig fsmount fsopen
            fspick open_tree quotactl reboot setdomainname sethostid sethostname swapon swapoff vhangup
            lckpwdf ulckpwdf login logout logwtmp updwtmp updwtmpx addmntent putgrent putpwent putsgent
            putspent pututline pututxline)")
ON_ONE_NODE("it reads a database of one host into that node's private memory",
            R"(getalias* setaliasent endaliasent getfs* setfsent endfsent getnetby* getnetent getnetent_r
            setnetent endnetent getnetgrent getnetgrent_r setnetgrent endnetgrent getrpc* setrpcent
            endrpcent getsg* setsgent endsgent getsp* setspent endspent sget* fgetgrent fgetgrent_r
            fgetpwent fgetpwent_r fgetsgent fgetsgent_r fgetspent fgetspent_r getpw getttyent getttynam
            setttyent endttyent ttyslot getutent getutent_r getutid getutid_r getutline getutline_r
            getutxent getutxid getutxline setutent setutxent endutent endutxent utmpname utmpxname
            __nss_*)")
ON_ONE_NODE("it would use the network of one host; use getaddrinfo and sockets",
            R"(res_mkquery res_nmkquery res_query res_nquery res_querydomain res_nquerydomain res_search
            res_nsearch res_send res_nsend __res_nclose __res_ninit __res_state _res_hconf rcmd rcmd_af
            rexec rexec_af rexecoptions rresvport rresvport_af ruserok ruserok_af ruserpass iruserok
            iruserok_af __ivaliduser __check_rhosts_file __rcmd_errstr getipv4sourcefilter
            setipv4sourcefilter getsourcefilter setsourcefilter)")
ON_ONE_NODE("it would watch the private heap of one node alone", "mcheck* mprobe mtrace muntrace")
ON_ONE_NODE("it works on the inside of a FILE, which is node 0's",
            "_IO_* __underflow __woverflow __wuflow __wunderflow")
ON_ONE_NODE("it is one of the C library's names for its own use; call the documented function",
            R"(__asprintf __backtrace __backtrace_symbols __backtrace_symbols_fd __bsd_getpgrp __close
            __connect __dup2 __endmntent __fcntl __getmntent_r __getpgid __getpid __gettimeofday
            __gmtime_r __libc_calloc __libc_free __libc_freeres __libc_init_first __libc_malloc
            __libc_memalign __libc_pvalloc __libc_realloc __libc_valloc __lseek __nanosleep __open
            __open64 __pipe __poll __pthread_key_create
            __pread64 __pwrite64 __read __sched_getparam __sched_getscheduler
            __sched_setscheduler __sched_yield __select __send __setmntent __setpgid __statfs
            __strerror_r __vfscanf __vsscanf __wait __waitpid __write _nl_domain_bindings)")
ON_ONE_NODE("it is obsolete; use clock_gettime or adjtimex", "ftime ntp_gettime")

// libstdc++, by mangled name.
ON_ONE_NODE("each node has its own pools; use std::allocator",
            "_ZN9__gnu_cxx17__pool_alloc_base* _ZN9__gnu_cxx6__poolI* _ZN9__gnu_cxx9free_list*")
ON_ONE_NODE("it would change the setting of one node alone",
            R"(_ZN14__gnu_parallel9_Settings3setERS0_ _ZSt14set_unexpectedPFvvE
            _ZNSt6chrono11reload_tzdbEv _ZNSt6chrono9tzdb_list11erase_after*)")
