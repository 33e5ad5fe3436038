target_sources(edgedsm PRIVATE doctor.cpp machine.cpp network.cpp)
