# Its sources are compiled into each libweft, by runtime/CMakeLists.txt.
weft_add_library(stm_writer DEPS weft_abi)
