add_subdirectory(dsmbench)
