target_sources(edgedsm PRIVATE doctor.cpp machine.cpp network.cpp)
target_link_libraries(edgedsm PRIVATE multiedge_diagnosis)
