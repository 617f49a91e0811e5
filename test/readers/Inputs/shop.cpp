// One request in a hundred is slow. An argument makes ten times as many requests.
#include <unistd.h>

#include <weft/trace.h>

struct Options {
  int tenant;
  double weight;
};

int Lookup(const char* key, Options options) {
  if (options.tenant == 42) usleep(200'000);
  return key[0];
}

int Lookup(int id) { return id; }

int Handle(int id) {
  WEFT_LOG(WEFT_INFO, "request %03d", id);
  return Lookup(id) + Lookup(id == 3 ? "\x1b[2J</script>" : "key", {id, 2.5});
}

int main(int argc, char**) {
  for (int id = 0; id < (argc > 1 ? 1000 : 100); ++id) Handle(id);
}
