// The standard library's types, as libstdc++ and libc++ lay them out.
#pragma once

#include "clang-plugin/type_table.h"

namespace weft::plugin {

// 0 if `record` is to be shown member by member. A class of the library that is not known here is
// opaque, since its members would say nothing to the programmer.
abi::TypeKey DescribeLibraryType(TypeTable& types, const clang::RecordDecl& record, int hops);

}  // namespace weft::plugin
