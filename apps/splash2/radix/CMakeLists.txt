edgedsm_program(radix SOURCES histogram_tree.cpp main.cpp sort.cpp LIBRARIES splash_common)
