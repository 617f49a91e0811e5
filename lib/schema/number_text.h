// Numbers as digits, for every format that shows values.
#pragma once

#include <cstdint>
#include <string>

#include "schema/value.h"

namespace weft {

void AppendUnsigned(std::string& out, uint64_t number);
void AppendSigned(std::string& out, int64_t number);
void AppendAddress(std::string& out, uint64_t address);  // "0x7f00"

// An integer of any size, a bool, a char or an enum, in decimal.
void AppendInteger(std::string& out, const Value& value);
// Whether that integer is beyond 2^53 either way, so that a double may not hold it.
bool IsBeyondDouble(const Value& value);

// A float, in digits that read back as the same value, or "nan", "inf" or "-inf". Returns whether
// it is finite.
bool AppendReal(std::string& out, const Value& value);
// A float as exactly as this machine's long double allows.
long double WideReal(const Value& value);

}  // namespace weft
