static volatile long total;

__attribute__((noinline)) long plugin_work(long n) { return total += n; }

__attribute__((constructor)) static void start(void) { total += plugin_work(1) - 1; }
