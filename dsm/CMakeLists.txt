add_library(edgedsm_headers INTERFACE)
target_include_directories(edgedsm_headers INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

# The command checks the DSM's settings without linking the runtime, which takes over `main`.
add_library(edgedsm_settings STATIC base/settings/settings.cpp)
target_include_directories(edgedsm_settings PUBLIC base/settings)
target_link_libraries(edgedsm_settings PUBLIC multiedge)

# What nodes post to the command for traces and profiles.
add_library(edgedsm_records INTERFACE)
target_include_directories(edgedsm_records INTERFACE base/records)

# A worker finds its place in the program by following the runtime's frames (stats/call_sites.hpp).
add_compile_options(-fno-omit-frame-pointer)

# The layers, from the top of the design down. The first five have no system call, clock, thread or
# global, so the simulator runs them as they are.
edgedsm_layer(edgedsm_base base SEES edgedsm_headers multiedge_headers LIBRARIES fmt::fmt SOURCES float_fold.cpp tuning.cpp)
edgedsm_layer(edgedsm_net net SEES edgedsm_base SOURCES chores.cpp messenger.cpp wait_gossip.cpp)
edgedsm_layer(edgedsm_coherence coherence SEES edgedsm_net SOURCES
  options.cpp protocol_library.cpp homes/directory.cpp
  diffs/compare.cpp diffs/diff_sender.cpp diffs/encoding.cpp
  policy/default_policy.cpp policy/history.cpp policy/plan_book.cpp policy/plans.cpp
  policy/streams.cpp policy/update_budget.cpp
  policy/borrowing.cpp policy/guard.cpp policy/neighbourhoods.cpp
  sc/holds.cpp sc/manager.cpp sc/sc.cpp
  lrc/acquirer.cpp lrc/early_diffs.cpp
  lrc/eviction.cpp lrc/fetches.cpp lrc/home_atomics.cpp lrc/home_copies.cpp lrc/intervals.cpp
  lrc/loans.cpp lrc/lrc.cpp lrc/migration.cpp lrc/notice_log.cpp lrc/page_server.cpp lrc/page_table.cpp
  lrc/parcels.cpp lrc/readers.cpp lrc/spreading.cpp lrc/stamps.cpp lrc/subscriptions.cpp lrc/timestamp.cpp
  lrc/sealer.cpp lrc/update_inbox.cpp lrc/updates.cpp lrc/versions.cpp)
edgedsm_layer(edgedsm_sync sync SEES edgedsm_coherence SOURCES
  atomics.cpp barrier_manager.cpp barriers.cpp conditions.cpp engine_queue.cpp handler_queue.cpp
  lock_sweeper.cpp locks.cpp rights.cpp semaphores.cpp teams.cpp)
edgedsm_layer(edgedsm_heap heap SEES edgedsm_sync SOURCES
  allocator.cpp arena.cpp evictor.cpp holes.cpp ledger.cpp page_heap.cpp renewal.cpp slabs.cpp)
set(portable_layers edgedsm_base edgedsm_net edgedsm_coherence edgedsm_sync edgedsm_heap)

edgedsm_layer(edgedsm_stats stats SEES edgedsm_heap LIBRARIES nlohmann_json::nlohmann_json SOURCES
  call_sites.cpp instruments.cpp memory_names.cpp path_labels.cpp recorder.cpp sharing_tracker.cpp
  site_report.cpp site_table.cpp symbols.cpp time_account.cpp trap_meter.cpp use_sample.cpp)
edgedsm_layer(edgedsm_linux linux SEES edgedsm_stats SOURCES
  failure.cpp stacks.cpp
  memory/address_space.cpp memory/loaded_object.cpp memory/memory_watch.cpp memory/mprotect.cpp
  memory/program_image.cpp memory/reservation.cpp memory/uffd.cpp
  signals/crash_report.cpp signals/handler_call.cpp signals/handler_relay.cpp
  signals/inheritance.cpp signals/instruction.cpp signals/masks.cpp signals/signal_wrappers.cpp
  signals/signals.cpp start/restart.cpp start/thread_stacks.cpp
  start/processor.cpp
  libc/argument_sizes.cpp libc/bounce.cpp libc/forked_child.cpp libc/io_wrappers.cpp
  libc/process_wrappers.cpp libc/stdio_wrappers.cpp libc/system_calls.cpp libc/table_wrappers.cpp)
include(linux/libc/wrappers.cmake)
# ThreadSanitizer calls some of the wrappers before it is ready.
if(CMAKE_CXX_FLAGS MATCHES "sanitize=thread")
  file(GLOB wrappers linux/libc/*.cpp linux/signals/signal_wrappers.cpp)
  set_source_files_properties(${wrappers} PROPERTIES
    COMPILE_OPTIONS "-O2;-U_FORTIFY_SOURCE;-fno-sanitize=thread")
endif()
edgedsm_layer(edgedsm_wiring runtime SEES edgedsm_linux SOURCES
  api.cpp common_features.cpp entry.cpp host_limits.cpp identity.cpp memory_keeper.cpp
  read_sampler.cpp spin_watch.cpp
  quick_check.cpp reporter.cpp right_checks.cpp runtime.cpp supervisor.cpp workers.cpp)
set(integers_only $<IF:$<CXX_COMPILER_ID:Clang>,-mno-implicit-float,-mgeneral-regs-only>)
set_source_files_properties(runtime/quick_check.cpp PROPERTIES
  COMPILE_OPTIONS "-O2;${integers_only};-fno-sanitize=all")
edgedsm_layer(edgedsm_parmacs parmacs SEES edgedsm_wiring SOURCES objects.cpp parmacs.cpp)

# A shared library, so that its own data is not among the program's shared statics.
add_library(edgedsm_runtime SHARED)
set_target_properties(edgedsm_runtime PROPERTIES OUTPUT_NAME edgedsm)
target_link_libraries(edgedsm_runtime PUBLIC edgedsm_headers
  PRIVATE ${portable_layers} edgedsm_stats edgedsm_linux edgedsm_wiring edgedsm_parmacs
          edgedsm_settings Threads::Threads ${CMAKE_DL_LIBS})
# Eager binding: the dynamic linker must not run in the fault handler, nor write to shared statics.
# A program also needs fixed addresses, and no library's variables copied among its own.
target_link_options(edgedsm_runtime PUBLIC -Wl,-z,relro,-z,now PRIVATE -Wl,-Bsymbolic-functions
  INTERFACE $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-no-pie -rdynamic>)
target_compile_options(edgedsm_runtime INTERFACE -fPIC)

# The dynamic linker loads this before any other library, and so before any sanitizer.
add_library(edgedsm-placer MODULE linux/start/placer.c)
target_compile_options(edgedsm-placer PRIVATE -fno-sanitize=all)
target_link_options(edgedsm-placer PRIVATE -fno-sanitize=all)
add_dependencies(edgedsm_runtime edgedsm-placer)

add_subdirectory(distribute)
add_subdirectory(native)
add_subdirectory(parmacs)
if(EDGEDSM_TESTS)
  add_subdirectory(linux/tests)
endif()
add_subdirectory(conformance)
if(EDGEDSM_TESTS)
  add_subdirectory(model)
  add_subdirectory(tests)
endif()

if(EDGEDSM_TESTS)
  find_package(Boost REQUIRED COMPONENTS context)
  edgedsm_layer(edgedsm_sim sim SEES edgedsm_heap multiedge_sim LIBRARIES Boost::context SOURCES
    actor.cpp checker.cpp coverage.cpp environment.cpp fibers.cpp flag_steps.cpp heap_steps.cpp host.cpp
    main.cpp memory.cpp node.cpp program.cpp run.cpp scenario.cpp)
  add_subdirectory(sim)
endif()
