#include "ctf/event_reader.h"

#include <array>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

#include "ctf/event_merger.h"

namespace weft::ctf {
namespace {

// Fills batches on a thread of its own, a few ahead of their use.
class ReadAhead {
 public:
  explicit ReadAhead(EventMerger& merger) : merger_(merger) {
    try {
      thread_ = std::thread([this] { FillAll(); });
    } catch (const std::system_error&) {
      on_demand_ = true;
    }
  }

  ~ReadAhead() {
    Update([this] { stopping_ = true; });
    if (thread_.joinable()) thread_.join();
  }

  // Null at the end. The batch before it may then be filled again.
  const EventBatch* Next() {
    if (on_demand_) {
      if (finished_) return nullptr;
      finished_ = !merger_.Fill(batches_[0]);
      return batches_.data();
    }
    std::unique_lock lock(mutex_);
    released_ = taken_;
    // Waking the other thread for several batches at once saves most of the wake-ups.
    if (filled_ - released_ == kBatches / 2) changed_.notify_all();
    changed_.wait(lock, [this] { return filled_ > taken_ || finished_; });
    if (failure_) std::rethrow_exception(failure_);
    return filled_ > taken_ ? &batches_[taken_++ % kBatches] : nullptr;
  }

 private:
  static constexpr size_t kBatches = 8;

  template <typename Change>
  void Update(Change change) {
    {
      const std::scoped_lock lock(mutex_);
      change();
    }
    changed_.notify_all();
  }

  void FillAll() {
    std::exception_ptr failure;
    try {
      for (bool more = true; more && AwaitRoom();) {
        more = merger_.Fill(batches_[filled_ % kBatches]);
        Update([this] { ++filled_; });
      }
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    Update([&] {
      finished_ = true;
      failure_ = failure;
    });
  }

  bool AwaitRoom() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return filled_ - released_ < kBatches || stopping_; });
    return !stopping_;
  }

  EventMerger& merger_;
  std::array<EventBatch, kBatches> batches_;
  bool on_demand_ = false;  // There was no thread to be had.

  std::mutex mutex_;
  std::condition_variable changed_;
  uint64_t filled_ = 0;
  uint64_t taken_ = 0;
  uint64_t released_ = 0;
  bool finished_ = false;
  bool stopping_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

bool Visit(const EventBatch& batch, EventVisitor& visitor) {
  size_t done = 0;
  const auto visit_up_to = [&](size_t end) {
    const size_t first = std::exchange(done, end);
    return first == end || visitor.OnEvents({batch.events.data() + first, end - first});
  };
  for (const auto& [position, gap] : batch.gaps) {
    if (!visit_up_to(position) || !visitor.OnGap(gap)) return false;
  }
  return visit_up_to(batch.count);
}

}  // namespace

void ReadEvents(Trace& trace, const ReadOptions& options, EventVisitor& visitor) {
  EventMerger merger(trace, options);
  {
    ReadAhead ahead(merger);
    while (const EventBatch* batch = ahead.Next()) {
      if (!Visit(*batch, visitor)) break;
      if (options.on_progress) options.on_progress(batch->progress);
    }
  }
  trace.damage.insert(merger.damage().begin(), merger.damage().end());
}

}  // namespace weft::ctf
