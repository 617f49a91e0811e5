// A key-value server that sends itself requests for about a second. It has three faults to find:
// a rare slow request, a lock convoy, and requests that end in exceptions. It knows nothing of
// Weft.
//
// [[gnu::noinline]] stands in for the many files of a real program, between which calls stay calls.
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <random>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

using namespace std::chrono_literals;

struct Options {
  int tenant = 0;
  int limit = 0;
  double weight = 1;
};

struct Request {
  std::string key;
  Options options;
};

[[gnu::noinline]] unsigned checksum(const std::string& text, int rounds) {
  unsigned sum = 0;
  for (int i = 0; i < rounds; ++i) {
    for (const char c : text) sum = sum * 31 + c;
  }
  return sum;
}

class Store {
 public:
  [[gnu::noinline]] long lookup(const std::string& key, Options o) {
    if (key.rfind("report:", 0) == 0) {
      usleep(20000);  // The slow request: reports are not cached, and come from a slow disk.
      return 1550 + o.tenant;
    }
    const std::lock_guard lock(mutex_);
    unsigned& row = rows_[key];
    row += checksum(key, o.limit);
    return row % 10000;
  }

  // The convoy: the lock is held while writing, so every lookup queues up behind it.
  [[gnu::noinline]] size_t checkpoint(int generation) {
    const std::lock_guard lock(mutex_);
    generation_ = generation;
    usleep(3000);
    return rows_.size();
  }

 private:
  std::mutex mutex_;
  std::map<std::string, unsigned> rows_;
  int generation_ = 0;
};

class Queue {
 public:
  [[gnu::noinline]] void push(const std::string& line) {
    const std::lock_guard lock(mutex_);
    lines_.push_back(line);
    changed_.notify_one();
  }

  void close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

  [[gnu::noinline]] std::optional<std::string> pop() {
    std::unique_lock lock(mutex_);
    while (lines_.empty() && !closed_) changed_.wait(lock);
    if (lines_.empty()) return std::nullopt;
    std::string line = std::move(lines_.front());
    lines_.pop_front();
    return line;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> lines_;
  bool closed_ = false;
};

Store store;
Queue queue;
std::atomic<int> answered;
std::atomic<int> refused;

// A request is "LIMIT KEY TENANT".
[[gnu::noinline]] Request parse(const std::string& line) {
  Request request;
  std::istringstream words(line);
  if (!(words >> request.options.limit >> request.key >> request.options.tenant)) {
    throw std::invalid_argument("malformed request: " + line);
  }
  if (request.options.limit >= 1000) request.options.weight = 2.5;
  return request;
}

[[gnu::noinline]] std::string handle(const std::string& line) {
  const Request request = parse(line);
  return std::to_string(store.lookup(request.key, request.options));
}

[[gnu::noinline]] void serve(int worker) {
  pthread_setname_np(pthread_self(), ("worker-" + std::to_string(worker)).c_str());
  while (const std::optional<std::string> line = queue.pop()) {
    try {
      handle(*line);
      ++answered;
    } catch (const std::invalid_argument&) {
      ++refused;
    }
  }
}

[[gnu::noinline]] void maintain(int checkpoints) {
  pthread_setname_np(pthread_self(), "checkpointer");
  for (int generation = 1; generation <= checkpoints; ++generation) {
    while (answered < generation * 750) std::this_thread::sleep_for(1ms);
    store.checkpoint(generation);
  }
}

std::string make_request(int number, std::minstd_rand& random) {
  if (number == 2718) return "1000 report:emea 42";
  const std::string key = "user:" + std::to_string(random() % 500);
  if (number % 250 == 100) return "all " + key;
  return std::to_string(50 + random() % 400) + " " + key + " " + std::to_string(number % 7);
}

int main() {
  std::vector<std::thread> threads;
  for (int worker = 1; worker <= 3; ++worker) threads.emplace_back(serve, worker);
  threads.emplace_back(maintain, 6);

  std::minstd_rand random(1);
  for (int number = 0; number < 5000; ++number) {
    queue.push(make_request(number, random));
    if (number % 6 == 0) std::this_thread::sleep_for(1ms);
  }
  queue.close();
  for (std::thread& thread : threads) thread.join();
  std::printf("%d requests answered, %d refused\n", answered.load(), refused.load());
}
