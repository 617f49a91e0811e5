# cmake -DINPUT=FILE -DOUTPUT=FILE -P WriteBytes.cmake writes the input as a string literal.
file(READ ${INPUT} digits HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" text "${digits}")
file(WRITE ${OUTPUT} "\"${text}\"\n")
