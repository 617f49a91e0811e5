// Statements to one ClickHouse server, tried again while it is in trouble that may pass.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "base/result.h"
#include "clickhouse/endpoint.h"
#include "clickhouse/native_block.h"
#include "clickhouse/sql.h"

namespace weft::clickhouse {

// Times are nanoseconds.
struct Patience {
  uint64_t retry_for = 0;      // From a statement's first failure.
  uint64_t silence_limit = 0;  // 0 for none.
  const std::atomic<bool>* stopping = nullptr;
  // Hears of failures that will be tried again, on any thread.
  std::function<void(const std::string&)> on_retry;

  bool is_stopping() const { return stopping != nullptr && stopping->load(); }
  // Returns false as soon as it is stopping.
  bool Sleep(uint64_t nanos) const;
};

// Threads can share one. No error holds the password.
class Client {
 public:
  Client(Endpoint endpoint, Patience patience)
      : endpoint_(std::move(endpoint)), patience_(std::move(patience)) {}

  const std::string& url() const { return endpoint_.url; }
  const Patience& patience() const { return patience_; }

  Result<Rows> Select(const std::string& sql) const;
  // It must do no harm twice.
  Result<> Execute(const std::string& sql) const;
  // `blocks` are Native. Any part of a try that failed may have been stored, so `before_try` can
  // change them to tell one try's rows from another's. On success, every shard has its rows.
  Result<> Insert(const std::string& table, std::span<const Column> columns,
                  const std::string& blocks, const std::function<void()>& before_try = {}) const;

 private:
  Result<std::string> Send(std::string parameters, const std::string& body, bool has_rows,
                           const std::function<void()>& before_try) const;

  Endpoint endpoint_;
  Patience patience_;
};

}  // namespace weft::clickhouse
