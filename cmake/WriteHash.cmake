# Writes a C file, OUTPUT, that holds the hash of INPUT.
file(SHA256 ${INPUT} hash)
file(WRITE ${OUTPUT} "const char weft_plugin_hash[] = \"${hash}\";\n")
