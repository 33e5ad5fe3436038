find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc)
pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(LIBPCAP REQUIRED IMPORTED_TARGET libpcap)

add_library(multiedge SHARED
  core/completions.cpp core/connection.cpp core/feedback.cpp core/outbox.cpp core/packer.cpp
  core/path.cpp core/pool.cpp core/receive_window.cpp core/receiver.cpp core/send_queue.cpp
  core/transmit.cpp
  engine/c_api.cpp engine/cpu_meter.cpp
  engine/endpoint.cpp engine/engine.cpp engine/handshake.cpp engine/hardware.cpp engine/node.cpp
  engine/operations.cpp engine/page_mover.cpp engine/peers.cpp engine/performer.cpp
  engine/placement.cpp engine/port.cpp engine/progress.cpp engine/pump.cpp engine/queue_locks.cpp
  engine/regions.cpp engine/relief.cpp engine/sleep.cpp engine/statistics.cpp engine/stores.cpp
  link/batches.cpp link/interface.cpp link/link.cpp link/packet.cpp link/pcap.cpp link/udp.cpp
  link/offload.cpp link/raw_socket.cpp link/sealed.cpp link/shared_nic.cpp link/spawn.cpp
  link/tap.cpp
  schedule/round_robin.cpp schedule/sampled.cpp schedule/scheduler.cpp
  schedule/weighted_dynamic.cpp schedule/weighted_round_robin.cpp
  settings/config.cpp settings/setting.cpp
  wire/format.cpp
  wiring/survey.cpp wiring/wiring.cpp)
target_include_directories(multiedge
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> PRIVATE .)
target_link_libraries(multiedge PRIVATE
  fmt::fmt Threads::Threads PkgConfig::HWLOC PkgConfig::ISAL PkgConfig::LIBPCAP OpenSSL::Crypto)
# Lazy binding would run the dynamic linker inside a fault handler. The second option makes calls
# between the library's own files direct.
target_link_options(multiedge PRIVATE -Wl,-z,now -Wl,-Bsymbolic-functions)

# For `edgedsm doctor`, which examines links with the code that jobs use.
add_library(multiedge_diagnosis INTERFACE)
target_include_directories(multiedge_diagnosis INTERFACE .)

add_subdirectory(helper)
add_subdirectory(job)
if(EDGEDSM_TESTS)
  add_subdirectory(tests)
endif()
