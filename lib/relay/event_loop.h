// What the relay needs of Asio, which is slow to compile. Everything runs on one thread.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <vector>

namespace weft::relay {

class EventLoop {
 public:
  // Waits for a descriptor that it does not own. No handler runs once it is destroyed.
  class Watch {
   public:
    Watch(EventLoop& loop, int fd, std::function<void()> on_ready);
    Watch(const Watch&) = delete;
    ~Watch();

    // Each calls `on_ready` once.
    void AwaitReadable();
    void AwaitWritable();
    void AwaitTurn();  // After whatever else is ready.

   private:
    struct State;
    std::shared_ptr<State> state_;
  };

  EventLoop();
  ~EventLoop();

  void Post(std::function<void()> task);
  void Every(std::chrono::milliseconds period, std::function<void()> task);
  void OnSignals(const std::vector<int>& signals, std::function<void(int)> handler);
  void Run();
  void Stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weft::relay
