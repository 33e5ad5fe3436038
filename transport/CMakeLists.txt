# A distributed program shares the variables of its own libcrypto among the nodes, which it cannot do if
# the transport uses that one too. So the transport has a copy, wherever there is a static library.
find_library(OPENSSL_CRYPTO_LIBRARY NAMES libcrypto.a crypto)
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc)
pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(LIBPCAP REQUIRED IMPORTED_TARGET libpcap)
# It exists for x86-64 only.
find_library(MULTIEDGE_IPSEC_MB IPSec_MB)
# Only its headers: the library is loaded by the jobs that need it.
pkg_check_modules(pmix REQUIRED pmix)

# The public headers, which every layer sees.
add_library(multiedge_headers INTERFACE)
target_include_directories(multiedge_headers INTERFACE include)

edgedsm_layer(multiedge_wire wire SEES multiedge_headers SOURCES format.cpp)
edgedsm_layer(multiedge_settings settings SEES multiedge_wire SOURCES config.cpp setting.cpp)
edgedsm_layer(multiedge_core core SEES multiedge_wire SOURCES
  completions.cpp connection.cpp feedback.cpp outbox.cpp packer.cpp path.cpp pool.cpp
  receive_window.cpp receiver.cpp run.cpp send_queue.cpp transmit.cpp)
edgedsm_layer(multiedge_node node SEES multiedge_core SOURCES
  lock_table.cpp node.cpp operations.cpp peers.cpp performer.cpp queue_locks.cpp regions.cpp
  statistics.cpp
  stores.cpp to_all/receiver.cpp to_all/sender.cpp
  schedulers/round_robin.cpp schedulers/sampled.cpp schedulers/schedulers.cpp
  schedulers/weighted_dynamic.cpp schedulers/weighted_round_robin.cpp)
edgedsm_layer(multiedge_link link SEES multiedge_node SOURCES
  intake.cpp link.cpp port.cpp pump.cpp
  batches.cpp cipher_ipsec_mb.cpp cipher_openssl.cpp interface.cpp open.cpp packet.cpp
  packet_socket.cpp pcap.cpp raw_socket.cpp run_headers.cpp
  sealed.cpp secrets.cpp shared_nic.cpp spawn.cpp udp.cpp)
edgedsm_layer(multiedge_virtual virtual SEES multiedge_link SOURCES
  board.cpp critical_path.cpp epoch_book.cpp overseer.cpp scheduler.cpp sources.cpp thread_away.cpp
  thread_clock.cpp thread_interrupts.cpp thread_ticks.cpp virtual_link.cpp virtual_time.cpp
  wire.cpp)
edgedsm_layer(multiedge_driver driver SEES multiedge_virtual multiedge_settings SOURCES
  c_api.cpp endpoint.cpp engine.cpp handshake.cpp hardware.cpp kernel_memory.cpp tap.cpp
  threads/cpu_meter.cpp threads/lost_time.cpp threads/placement.cpp threads/progress.cpp
  threads/relief.cpp threads/sleep.cpp
  job/collector.cpp job/control.cpp job/job.cpp job/key.cpp job/pmix.cpp
  wiring/fit.cpp wiring/run_probe.cpp wiring/survey.cpp wiring/wiring.cpp)
edgedsm_layer(multiedge_sim sim SEES multiedge_link SOURCES network.cpp simulation.cpp)

target_link_libraries(multiedge_wire PRIVATE PkgConfig::ISAL)
target_link_libraries(multiedge_settings PRIVATE fmt::fmt)
target_link_libraries(multiedge_link PRIVATE fmt::fmt PkgConfig::LIBPCAP OpenSSL::Crypto)
if(MULTIEDGE_IPSEC_MB)
  target_compile_definitions(multiedge_link PRIVATE MULTIEDGE_HAS_IPSEC_MB)
  target_link_libraries(multiedge_link PRIVATE ${MULTIEDGE_IPSEC_MB})
else()
  message(STATUS "There is no intel-ipsec-mb, so --secure will use OpenSSL's slower AES-GCM")
endif()
target_link_libraries(multiedge_driver PRIVATE
  fmt::fmt Threads::Threads PkgConfig::HWLOC OpenSSL::Crypto ${CMAKE_DL_LIBS})
target_include_directories(multiedge_driver SYSTEM PRIVATE ${pmix_INCLUDE_DIRS})
set_source_files_properties(driver/job/pmix.cpp
  PROPERTIES COMPILE_DEFINITIONS MULTIEDGE_VERSION="${PROJECT_VERSION}")
# OpenSSL's newer way to SHA-256 loads its configuration and providers, which every job would pay
# for at start-up.
set_source_files_properties(link/secrets.cpp PROPERTIES COMPILE_DEFINITIONS OPENSSL_API_COMPAT=10101)

# All that a simulation needs, for those who compile it again with other options. These files take
# transport/ and transport/include/ as their include path, and link with fmt and ISA-L only.
set(simulated link/intake.cpp link/link.cpp link/port.cpp link/pump.cpp settings/setting.cpp)
list(TRANSFORM simulated PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
foreach(layer wire core node sim)
  get_target_property(sources multiedge_${layer} SOURCES)
  list(APPEND simulated ${sources})
endforeach()
set(MULTIEDGE_SIMULATED_SOURCES ${simulated} CACHE INTERNAL "The transport without its driver")

add_library(multiedge SHARED)
target_include_directories(multiedge PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(multiedge PRIVATE
  multiedge_wire multiedge_settings multiedge_core multiedge_node multiedge_link multiedge_virtual
  multiedge_driver)
# Lazy binding would run the dynamic linker inside a fault handler. The second option makes calls
# between the library's own files direct.
target_link_options(multiedge PRIVATE -Wl,-z,now -Wl,-Bsymbolic-functions
  -Wl,--exclude-libs,libcrypto.a)

# The library with its inner headers: for launchers, which hold the other end of the control channel,
# for `edgedsm doctor`, which examines links with the code that jobs use, and for tests.
add_library(multiedge_internals INTERFACE)
target_include_directories(multiedge_internals INTERFACE
  $<TARGET_PROPERTY:multiedge_driver,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(multiedge_internals INTERFACE multiedge)

# `edgedsm run --virtual-time` preloads this, so that a program needs no rebuild.
add_library(multiedge-clocks MODULE preload/clocks.cpp preload/expiry.cpp preload/outside.cpp
  preload/threads.cpp preload/timer_keeper.cpp preload/timers.cpp)
target_link_libraries(multiedge-clocks PRIVATE multiedge_internals ${CMAKE_DL_LIBS})
# It defines the very functions that fortified headers would define inline.
target_compile_options(multiedge-clocks PRIVATE -U_FORTIFY_SOURCE)
target_link_options(multiedge-clocks PRIVATE -Wl,-z,now)

add_subdirectory(helper)
if(EDGEDSM_TESTS)
  add_subdirectory(tests)
endif()
