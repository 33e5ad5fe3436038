// Symbols of the C library that a distributed program uses as they are, on the thread's own node and
// on its shared stack. None hands the kernel a buffer, returns memory that is private to the node,
// or keeps a state that another thread could see.

// Variables that the program finds in shared cells; see distribute/io/variables.hpp.
HARMLESS(R"(
  __daylight daylight __environ _environ environ error_message_count error_one_per_line
  error_print_progname getdate_err optarg opterr optind optopt __progname __progname_full
  program_invocation_name program_invocation_short_name re_syntax_options stderr stdin stdout
  __timezone timezone __tzname tzname)")

// Constants, and variables that only the node which sets them uses.
HARMLESS(R"(
  _IO_2_1_stderr_ _IO_2_1_stdin_ _IO_2_1_stdout_ __fpu_control h_errlist h_nerr in6addr_any
  in6addr_loopback _libc_intl_domainname __libc_single_threaded __libc_stack_end _nl_default_dirname
  _nl_msg_cat_cntr obstack_alloc_failed_handler obstack_exit_failure _r_debug re_max_failures
  __rseq_flags __rseq_offset __rseq_size __stack_chk_guard sys_errlist sys_nerr sys_siglist)")

// What `argp_parse` uses, which runs on node 0 only.
HARMLESS(R"(
  argp_err_exit_status argp_error argp_failure argp_help argp_program_bug_address
  argp_program_version argp_program_version_hook argp_state_help argp_usage)")

// Every node loads the same objects at the same addresses.
HARMLESS(R"(
  backtrace __cxa_finalize _dl_find_object dl_iterate_phdr _dl_mcount _dl_mcount_wrapper
  _dl_mcount_wrapper_check dladdr dladdr1 dlclose dlerror dlinfo dlopen dlsym dlvsym __tls_get_addr)")

// The calling thread's own state, and ways to end the job.
HARMLESS(R"(
  abort __assert __assert_fail __assert_perror_fail __chk_fail __errno_location __h_errno_location
  __pthread_cleanup_routine pthread_equal pthread_getattr_default_np
  pthread_getconcurrency pthread_setcancelstate pthread_setcanceltype pthread_setconcurrency
  pthread_testcancel pthread_yield __register_atfork _setjmp setjmp __sigsetjmp
  __stack_chk_fail thrd_equal thrd_yield __uselocale uselocale)")

// They only fill in or read an object that the caller owns.
HARMLESS(R"(
  cfgetibaud cfgetispeed cfgetobaud cfgetospeed cfmakeraw cfsetbaud cfsetibaud cfsetispeed
  cfsetobaud cfsetospeed cfsetspeed __cmsg_nxthdr __fdelt_chk __fdelt_warn getutmp getutmpx
  hasmntopt mtx_init posix_spawn_file_actions_init posix_spawnattr_destroy
  posix_spawnattr_getcgroup_np posix_spawnattr_getflags posix_spawnattr_getpgroup
  posix_spawnattr_getschedparam posix_spawnattr_getschedpolicy posix_spawnattr_getsigdefault
  posix_spawnattr_getsigmask posix_spawnattr_init posix_spawnattr_setcgroup_np
  posix_spawnattr_setflags posix_spawnattr_setpgroup posix_spawnattr_setschedparam
  posix_spawnattr_setschedpolicy posix_spawnattr_setsigdefault posix_spawnattr_setsigmask
  pthread_attr_destroy pthread_attr_getaffinity_np pthread_attr_getdetachstate
  pthread_attr_getguardsize pthread_attr_getinheritsched pthread_attr_getschedparam
  pthread_attr_getschedpolicy pthread_attr_getscope pthread_attr_getsigmask_np pthread_attr_getstack
  pthread_attr_getstackaddr pthread_attr_getstacksize pthread_attr_init pthread_attr_setdetachstate
  pthread_attr_setguardsize pthread_attr_setinheritsched pthread_attr_setschedparam
  pthread_attr_setschedpolicy pthread_attr_setscope pthread_attr_setstack pthread_attr_setstackaddr
  pthread_attr_setstacksize pthread_barrierattr_destroy pthread_barrierattr_getpshared
  pthread_barrierattr_init pthread_barrierattr_setpshared pthread_condattr_destroy
  pthread_condattr_getclock pthread_condattr_getpshared pthread_condattr_init
  pthread_condattr_setclock pthread_condattr_setpshared pthread_mutex_init pthread_mutexattr_destroy
  pthread_mutexattr_getprioceiling pthread_mutexattr_getprotocol pthread_mutexattr_getpshared
  pthread_mutexattr_getrobust pthread_mutexattr_getrobust_np pthread_mutexattr_gettype
  pthread_mutexattr_init pthread_mutexattr_setprioceiling pthread_mutexattr_setprotocol
  pthread_mutexattr_setpshared pthread_mutexattr_setrobust pthread_mutexattr_setrobust_np
  pthread_mutexattr_settype pthread_rwlock_destroy pthread_rwlock_init pthread_rwlockattr_destroy
  pthread_rwlockattr_getkind_np pthread_rwlockattr_getpshared pthread_rwlockattr_init
  pthread_rwlockattr_setkind_np pthread_rwlockattr_setpshared pthread_spin_destroy pthread_spin_init
  __sched_cpucount __sched_cpufree sem_destroy sigaddset sigandset sigdelset sigemptyset sigfillset
  sigisemptyset sigismember sigorset)")

// They free, by its address, what another call has shared.
HARMLESS(R"(
  free_aligned_sized free_sized freeaddrinfo freeifaddrs globfree globfree64 if_freenameindex
  wordfree)")

// Searching, sorting and containers. None keeps a block of its own.
HARMLESS(R"(
  alphasort alphasort64 __argz_count argz_count argz_delete argz_extract __argz_next argz_next
  __argz_stringify argz_stringify bsearch envz_entry envz_get envz_remove envz_strip fnmatch
  getsubopt glob_pattern_p hdestroy_r hsearch_r insque lfind lsearch _obstack_allocated_p
  _obstack_begin _obstack_begin_1 _obstack_free obstack_free _obstack_memory_used _obstack_newchunk
  obstack_printf __obstack_printf_chk obstack_vprintf __obstack_vprintf_chk qsort qsort_r remque
  tdelete tdestroy tfind twalk twalk_r versionsort versionsort64)")

// Facts about the host, hints, profiling of one node, and calls that Linux lacks.
HARMLESS(R"(
  chflags confstr __confstr_chk __cyg_profile_func_enter __cyg_profile_func_exit fchflags __fentry__
  __getauxval getauxval __getpagesize getpagesize gnu_get_libc_release gnu_get_libc_version gtty
  __libc_current_sigrtmax __libc_current_sigrtmin __libc_mallinfo __libc_mallopt __libc_sa_len
  mallinfo mallinfo2 _mcleanup _mcount mcount moncontrol __monstartup monstartup munlock munlockall
  posix_madvise __profile_frequency revoke __sched_get_priority_max __sched_get_priority_min stty
  __sysconf __x86_get_cpuid_feature_leaf)")

// Network addresses and names as text.
HARMLESS(R"(
  dn_comp dn_expand dn_skipname ether_aton_r ether_line ether_ntoa_r htonl htons inet6_opt_append
  inet6_opt_find inet6_opt_finish inet6_opt_get_val inet6_opt_init inet6_opt_next inet6_opt_set_val
  inet6_option_alloc inet6_option_append inet6_option_find inet6_option_init inet6_option_next
  inet6_option_space inet6_rth_add inet6_rth_getaddr inet6_rth_init inet6_rth_reverse
  inet6_rth_segments inet6_rth_space inet_addr inet_aton inet_lnaof inet_makeaddr inet_netof
  inet_network inet_nsap_addr inet_ntop __inet_ntop_chk inet_pton __inet_pton_chk ns_name_compress
  ns_name_ntop ns_name_pack ns_name_pton ns_name_skip ns_name_uncompress ns_name_unpack ntohl ntohs
  res_dnok res_hnok res_mailok res_ownok __res_randomid)")

// Characters and their conversions, by a locale that every node has.
HARMLESS(R"(
  btowc c16rtomb c32rtomb c8rtomb __ctype_b_loc __ctype_get_mb_cur_max __ctype_tolower_loc
  __ctype_toupper_loc isalnum __isalnum_l isalnum_l isalpha __isalpha_l isalpha_l isascii
  __isascii_l isblank __isblank_l isblank_l iscntrl __iscntrl_l iscntrl_l __isctype isctype isdigit
  __isdigit_l isdigit_l isgraph __isgraph_l isgraph_l islower __islower_l islower_l __isoc23_strto*
  __isoc23_wcsto* isprint __isprint_l isprint_l ispunct __ispunct_l ispunct_l isspace __isspace_l
  isspace_l isupper __isupper_l isupper_l iswalnum __iswalnum_l iswalnum_l iswalpha __iswalpha_l
  iswalpha_l iswblank __iswblank_l iswblank_l iswcntrl __iswcntrl_l iswcntrl_l iswdigit __iswdigit_l
  iswdigit_l iswgraph __iswgraph_l iswgraph_l iswlower __iswlower_l iswlower_l iswprint __iswprint_l
  iswprint_l iswpunct __iswpunct_l iswpunct_l iswspace __iswspace_l iswspace_l iswupper __iswupper_l
  iswupper_l iswxdigit __iswxdigit_l iswxdigit_l isxdigit __isxdigit_l isxdigit_l mblen __mbrlen
  mbrlen mbrtoc16 mbrtoc32 mbrtoc8 __mbrtowc mbrtowc mbsinit mbsnrtowcs __mbsnrtowcs_chk mbsrtowcs
  __mbsrtowcs_chk mbstowcs __mbstowcs_chk mbtowc toascii __toascii_l _tolower tolower __tolower_l
  tolower_l _toupper toupper __toupper_l toupper_l towlower __towlower_l towlower_l towupper
  __towupper_l towupper_l wcrtomb __wcrtomb_chk wcsnrtombs __wcsnrtombs_chk wcsrtombs
  __wcsrtombs_chk wcstombs __wcstombs_chk wcswidth wctob wctomb __wctomb_chk wcwidth)")

// Formatting to the caller's buffer, and parsing numbers.
HARMLESS(R"(
  a64l asctime_r atof atoi atol atoll ecvt_r fcvt_r gcvt parse_printf_format __printf_fp printf_size
  printf_size_info qecvt_r qfcvt_r qgcvt snprintf __snprintf_chk sprintf __sprintf_chk strfmon
  __strfmon_l strfmon_l strfromd strfromf strfromf128 strfromf32 strfromf32x strfromf64 strfromf64x
  strfroml strtod __strtod_internal __strtod_l strtod_l strtof strtof128 __strtof128_internal
  strtof128_l strtof32 strtof32_l strtof32x strtof32x_l strtof64 strtof64_l strtof64x strtof64x_l
  __strtof_internal __strtof_l strtof_l strtoimax strtol __strtol_internal __strtol_l strtol_l
  strtold __strtold_internal __strtold_l strtold_l strtoll __strtoll_internal __strtoll_l strtoll_l
  strtoq strtoul __strtoul_internal __strtoul_l strtoul_l strtoull __strtoull_internal __strtoull_l
  strtoull_l strtoumax strtouq swprintf __swprintf_chk __vsnprintf vsnprintf __vsnprintf_chk
  vsprintf __vsprintf_chk vswprintf __vswprintf_chk wcstod __wcstod_internal __wcstod_l wcstod_l
  wcstof wcstof128 __wcstof128_internal wcstof128_l wcstof32 wcstof32_l wcstof32x wcstof32x_l
  wcstof64 wcstof64_l wcstof64x wcstof64x_l __wcstof_internal __wcstof_l wcstof_l wcstoimax wcstol
  __wcstol_internal __wcstol_l wcstol_l wcstold __wcstold_internal __wcstold_l wcstold_l wcstoll
  __wcstoll_internal __wcstoll_l wcstoll_l wcstoq wcstoul __wcstoul_internal __wcstoul_l wcstoul_l
  wcstoull __wcstoull_internal __wcstoull_l wcstoull_l wcstoumax wcstouq)")

// Strings and memory.
HARMLESS(R"(
  basename bcmp bcopy __bzero bzero dirname explicit_bzero __explicit_bzero_chk index memalignment
  memccpy memchr memcmp __memcmpeq memcpy __memcpy_chk memfrob memmem memmove __memmove_chk
  __mempcpy mempcpy __mempcpy_chk memrchr memset __memset_chk memset_explicit __memset_explicit_chk
  __rawmemchr rawmemchr rindex sigabbrev_np sigdescr_np __signbit __signbitf __signbitl __stpcpy
  stpcpy __stpcpy_chk __stpncpy stpncpy __stpncpy_chk __strcasecmp strcasecmp __strcasecmp_l
  strcasecmp_l __strcasestr strcasestr strcat __strcat_chk strchr strchrnul strcmp strcoll
  __strcoll_l strcoll_l strcpy __strcpy_chk strcspn strerrordesc_np strerrorname_np strfry strlcat
  __strlcat_chk strlcpy __strlcpy_chk strlen strncasecmp __strncasecmp_l strncasecmp_l strncat
  __strncat_chk strncmp strncpy __strncpy_chk strnlen strpbrk strrchr strsep __strsep_g strspn
  strstr __strtok_r strtok_r __strverscmp strverscmp strxfrm __strxfrm_l strxfrm_l swab wcpcpy
  __wcpcpy_chk wcpncpy __wcpncpy_chk wcscasecmp __wcscasecmp_l wcscasecmp_l wcscat __wcscat_chk
  wcschr wcschrnul wcscmp wcscoll __wcscoll_l wcscoll_l wcscpy __wcscpy_chk wcscspn wcslcat
  __wcslcat_chk wcslcpy __wcslcpy_chk wcslen wcsncasecmp __wcsncasecmp_l wcsncasecmp_l wcsncat
  __wcsncat_chk wcsncmp wcsncpy __wcsncpy_chk wcsnlen wcspbrk wcsrchr wcsspn wcsstr wcstok wcswcs
  wcsxfrm __wcsxfrm_l wcsxfrm_l wmemchr wmemcmp wmemcpy __wmemcpy_chk wmemmove __wmemmove_chk
  wmempcpy __wmempcpy_chk wmemset __wmemset_chk __xpg_basename)")

// Arithmetic, and generators whose state is the caller's.
HARMLESS(R"(
  abs copysign copysignf copysignl difftime div drand48_r dysize erand48 erand48_r __ffs ffs ffsl
  ffsll __finite finite __finitef finitef __finitel finitel frexp frexpf frexpl gnu_dev_major
  gnu_dev_makedev gnu_dev_minor imaxabs imaxdiv initstate_r __isinf isinf __isinff isinff __isinfl
  isinfl __isnan isnan __isnanf isnanf __isnanf128 __isnanl isnanl jrand48 jrand48_r labs lcong48_r
  ldexp ldexpf ldexpl ldiv llabs lldiv lrand48_r modf modff modfl mrand48_r nrand48 nrand48_r rand_r
  random_r scalbn scalbnf scalbnl seed48_r setstate_r srand48_r srandom_r stdc_* uabs uimaxabs ulabs
  ullabs umaxabs)")
