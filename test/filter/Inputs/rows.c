/* rows FIRST END: emits the same rows of awkward values once for each `round` from FIRST to END. */
#include <stdint.h>
#include <stdlib.h>

struct Row {
  int8_t s8;
  uint8_t u8;
  int32_t s32;
  uint32_t u32;
  int64_t s64;
  float f32;
  double f64;
  const char* name;
  const char* other;
  uint16_t payload[4];
  unsigned length;
};

#ifdef WITH_LTTNG
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "rows_provider.h"
#else
#include <weft/trace.h>
#endif

static uint64_t state;

static unsigned below(unsigned count) {
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (unsigned)(state >> 33) % count;
}

#define PICK(choices) (choices)[below(sizeof(choices) / sizeof *(choices))]

static struct Row next_row(void) {
  static const int64_t integers[] = {
      0,   1,     2,      3,     7,  -1, -2,   16,        100,       127,       128,      255,
      256, 0x240, 0x1248, 65535, 63, 64, -128, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
  static const double reals[] = {0, -0.0, 0.5, 1, 1.5, -1.5, 250, -0.25, 1e30, 7};
  static const char* const texts[] = {"", "a", "ab", "abc", "a*", "b", "report:", "report:emea"};
  struct Row row;
  row.s8 = (int8_t)PICK(integers);
  row.u8 = (uint8_t)PICK(integers);
  row.s32 = (int32_t)PICK(integers);
  row.u32 = (uint32_t)PICK(integers);
  row.s64 = PICK(integers);
  row.f32 = (float)PICK(reals);
  row.f64 = PICK(reals);
  row.name = PICK(texts);
  row.other = PICK(texts);
  for (int i = 0; i < 4; ++i) row.payload[i] = (uint16_t)PICK(integers);
  /* LTTng 2.13 reads past the end of a sequence that is not empty, so filters are kept within it.
   */
  static const unsigned lengths[] = {0, 3, 4, 4};
  row.length = PICK(lengths);
  return row;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  for (int round = atoi(argv[1]); round < atoi(argv[2]); ++round) {
    state = 0;
    for (int id = 0; id < 100; ++id) {
      const struct Row row = next_row();
#ifdef WITH_LTTNG
      lttng_ust_tracepoint(test, row, round, id, &row);
#else
      WEFT_TRACE(test, row, round, id, WEFT_FIELD(s8, row.s8), WEFT_FIELD(u8, row.u8),
                 WEFT_FIELD(s32, row.s32), WEFT_FIELD(u32, row.u32), WEFT_FIELD(s64, row.s64),
                 WEFT_FIELD(f32, row.f32), WEFT_FIELD(f64, row.f64), WEFT_FIELD(name, row.name),
                 WEFT_FIELD(other, row.other), WEFT_ARRAY(payload, row.payload, row.length));
#endif
    }
  }
  return 0;
}
