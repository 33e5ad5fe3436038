add_library(edgedsm_headers INTERFACE)
target_include_directories(edgedsm_headers INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

# The command checks the DSM's settings without linking the runtime, which takes over `main`.
add_library(edgedsm_settings STATIC settings/settings.cpp)
target_include_directories(edgedsm_settings PUBLIC settings)
target_link_libraries(edgedsm_settings PUBLIC multiedge)

# What nodes post to the command for traces and profiles.
add_library(edgedsm_records INTERFACE)
target_include_directories(edgedsm_records INTERFACE stats/records)

# A shared library, so that its own data is not among the program's shared statics.
add_library(edgedsm_runtime SHARED
  memory/address_space.cpp
  memory/allocator.cpp
  memory/compare.cpp
  memory/diff_sender.cpp
  memory/directory.cpp
  memory/mprotect.cpp
  memory/pool.cpp
  memory/program_image.cpp
  memory/reservation.cpp
  memory/uffd.cpp
  protocol/lrc/fetcher.cpp
  protocol/lrc/intervals.cpp
  protocol/lrc/invalidation.cpp
  protocol/lrc/lrc.cpp
  protocol/lrc/migration.cpp
  protocol/lrc/notice_log.cpp
  protocol/lrc/parcels.cpp
  protocol/lrc/read_ahead.cpp
  protocol/lrc/stamps.cpp
  protocol/lrc/subscriptions.cpp
  protocol/lrc/versions.cpp
  protocol/options.cpp
  protocol/registry.cpp
  protocol/sc/holds.cpp
  protocol/sc/manager.cpp
  protocol/sc/sc.cpp
  runtime/api.cpp
  runtime/bounce.cpp
  runtime/entry.cpp
  runtime/failure.cpp
  runtime/forked_child.cpp
  runtime/handler_relay.cpp
  runtime/memory_watch.cpp
  runtime/messenger.cpp
  runtime/runtime.cpp
  runtime/signal_wrappers.cpp
  runtime/signals.cpp
  runtime/supervisor.cpp
  runtime/workers.cpp
  stats/recorder.cpp
  stats/reporter.cpp
  stats/sharing_tracker.cpp
  stats/span.cpp
  stats/symbols.cpp
  stats/time_account.cpp
  sync/barriers.cpp
  sync/conditions.cpp
  sync/engine_queue.cpp
  sync/handler_queue.cpp
  sync/locks.cpp)
set(wrappers runtime/file_wrappers.cpp runtime/io_wrappers.cpp runtime/process_wrappers.cpp
  runtime/stdio_wrappers.cpp)
target_sources(edgedsm_runtime PRIVATE ${wrappers})
# They define the very functions that fortified headers would define inline.
set_source_files_properties(${wrappers} PROPERTIES COMPILE_OPTIONS -U_FORTIFY_SOURCE)
set_target_properties(edgedsm_runtime PROPERTIES OUTPUT_NAME edgedsm)
target_include_directories(edgedsm_runtime PRIVATE .)
target_link_libraries(edgedsm_runtime PUBLIC edgedsm_headers
  PRIVATE edgedsm_settings fmt::fmt nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
# Eager binding: the dynamic linker must not run in the fault handler, nor write to shared statics.
# A program also needs fixed addresses, and no library's variables copied among its own.
target_link_options(edgedsm_runtime PUBLIC -Wl,-z,relro,-z,now PRIVATE -Wl,-Bsymbolic-functions
  INTERFACE $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-no-pie -rdynamic>)
target_compile_options(edgedsm_runtime INTERFACE -fPIC)

add_subdirectory(native)
add_subdirectory(parmacs)
if(EDGEDSM_TESTS)
  add_subdirectory(runtime/tests)
endif()
add_subdirectory(conformance)
if(EDGEDSM_TESTS)
  add_subdirectory(model)
  add_subdirectory(tests)
endif()
