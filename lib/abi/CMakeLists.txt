weft_add_library(abi)
