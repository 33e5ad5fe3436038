target_sources(edgedsm PRIVATE doctor.cpp machine.cpp network.cpp trial.cpp)

add_executable(edgedsm-trial-job trial_job.c)
target_link_libraries(edgedsm-trial-job PRIVATE edgedsm_runtime)
set_target_properties(edgedsm-trial-job PROPERTIES
  OUTPUT_NAME trial-job RUNTIME_OUTPUT_DIRECTORY ${EDGEDSM_PROGRAM_DIR}/doctor)
add_dependencies(edgedsm edgedsm-trial-job)
