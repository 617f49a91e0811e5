// The numbers of the fields of Perfetto's trace format that Weft writes, by message.
#pragma once

#include <cstdint>

namespace weft::exporting::perfetto {

enum class Trace : uint32_t { kPacket = 1 };

enum class TracePacket : uint32_t {
  kTimestamp = 8,
  kTrustedPacketSequenceId = 10,
  kTrackEvent = 11,
  kInternedData = 12,
  kSequenceFlags = 13,
  kTrackDescriptor = 60,
};
inline constexpr uint32_t kIncrementalStateCleared = 1;
inline constexpr uint32_t kNeedsIncrementalState = 2;

enum class TrackDescriptor : uint32_t {
  kUuid = 1,
  kName = 2,
  kProcess = 3,
  kThread = 4,
  kParentUuid = 5,
};
enum class ProcessDescriptor : uint32_t { kPid = 1, kCmdline = 2, kProcessName = 6 };
enum class ThreadDescriptor : uint32_t { kPid = 1, kTid = 2, kThreadName = 5 };

enum class TrackEvent : uint32_t {
  kCategoryIids = 3,
  kDebugAnnotations = 4,
  kType = 9,
  kNameIid = 10,
  kTrackUuid = 11,
  kName = 23,
  kSourceLocationIid = 34,
};
enum class EventType : int32_t { kSliceBegin = 1, kSliceEnd = 2, kInstant = 3 };

enum class DebugAnnotation : uint32_t {
  kNameIid = 1,
  kBoolValue = 2,
  kUintValue = 3,
  kIntValue = 4,
  kDoubleValue = 5,
  kStringValue = 6,
  kPointerValue = 7,
  kDictEntries = 11,
};

enum class InternedData : uint32_t {
  kEventCategories = 1,
  kEventNames = 2,
  kDebugAnnotationNames = 3,
  kSourceLocations = 4,
};
// EventCategory, EventName and DebugAnnotationName are alike.
enum class InternedName : uint32_t { kIid = 1, kName = 2 };
enum class SourceLocation : uint32_t {
  kIid = 1,
  kFileName = 2,
  kFunctionName = 3,
  kLineNumber = 4
};

}  // namespace weft::exporting::perfetto
