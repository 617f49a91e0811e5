#include "relay/event_loop.h"

#include <utility>

#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/signal_set.hpp>
#include <asio/steady_timer.hpp>

namespace weft::relay {

struct EventLoop::State {
  asio::io_context context{1};
  asio::signal_set signals{context};
  std::function<void(int)> on_signal;

  void AwaitSignal() {
    signals.async_wait([this](std::error_code error, int number) {
      if (error) return;
      on_signal(number);
      AwaitSignal();
    });
  }

  static void Repeat(std::unique_ptr<asio::steady_timer> timer, std::chrono::milliseconds period,
                     std::function<void()> task) {
    asio::steady_timer& waiting = *timer;
    waiting.expires_after(period);
    waiting.async_wait(
        [timer = std::move(timer), period, task = std::move(task)](std::error_code error) mutable {
          if (error) return;
          task();
          Repeat(std::move(timer), period, std::move(task));
        });
  }
};

struct EventLoop::Watch::State {
  asio::posix::stream_descriptor descriptor;
  std::function<void()> on_ready;
  bool awaits_read = false;
  bool awaits_write = false;
  bool awaits_turn = false;

  static auto Handler(const std::shared_ptr<State>& state, bool State::* awaits) {
    return [state, awaits](std::error_code = {}) {
      (*state).*awaits = false;
      if (state->descriptor.is_open()) state->on_ready();
    };
  }
};

EventLoop::Watch::Watch(EventLoop& loop, int fd, std::function<void()> on_ready)
    : state_(std::make_shared<State>(State{{loop.state_->context, fd}, std::move(on_ready)})) {}

EventLoop::Watch::~Watch() { state_->descriptor.release(); }

void EventLoop::Watch::AwaitReadable() {
  if (std::exchange(state_->awaits_read, true)) return;
  state_->descriptor.async_wait(asio::posix::descriptor_base::wait_read,
                                State::Handler(state_, &State::awaits_read));
}

void EventLoop::Watch::AwaitWritable() {
  if (std::exchange(state_->awaits_write, true)) return;
  state_->descriptor.async_wait(asio::posix::descriptor_base::wait_write,
                                State::Handler(state_, &State::awaits_write));
}

void EventLoop::Watch::AwaitTurn() {
  if (std::exchange(state_->awaits_turn, true)) return;
  asio::post(state_->descriptor.get_executor(), State::Handler(state_, &State::awaits_turn));
}

EventLoop::EventLoop() : state_(std::make_unique<State>()) {}
EventLoop::~EventLoop() = default;

void EventLoop::Post(std::function<void()> task) { asio::post(state_->context, std::move(task)); }

void EventLoop::Every(std::chrono::milliseconds period, std::function<void()> task) {
  State::Repeat(std::make_unique<asio::steady_timer>(state_->context), period, std::move(task));
}

void EventLoop::OnSignals(const std::vector<int>& signals, std::function<void(int)> handler) {
  for (const int number : signals) state_->signals.add(number);
  state_->on_signal = std::move(handler);
  state_->AwaitSignal();
}

void EventLoop::Run() { state_->context.run(); }
void EventLoop::Stop() { state_->context.stop(); }

}  // namespace weft::relay
