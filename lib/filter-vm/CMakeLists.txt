# Headers only, and freestanding, so that they can run inside a traced process.
weft_add_library(filter_vm TESTS real_bits_test.cpp verifier_test.cpp FUZZERS bytecode_fuzz.cpp)
