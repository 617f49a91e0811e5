#include "shared.h"

int main(int argc, char** /*argv*/) {
  const int n = Twice(argc);
  return Work(n, 1.5, {7, 8}, "hello") + 4;
}
