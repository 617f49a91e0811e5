// One offer of the memfd, over one connection.
#pragma once

#include <cstddef>

namespace weft::runtime {

class OfferSocket {
 public:
  // With `may_wait`, connecting and sending wait for a listener that is behind.
  explicit OfferSocket(bool may_wait);
  OfferSocket(const OfferSocket&) = delete;
  OfferSocket& operator=(const OfferSocket&) = delete;
  ~OfferSocket();

  bool Connect(const char* name, size_t length, bool is_abstract) const;
  // Whether the listener is root or this user. Anyone can listen under a name that is free.
  bool PeerMayTrace() const;
  bool Send() const;
  // Until the listener has set the flags or is gone; for `seconds` at most, unless that is 0.
  void AwaitAnswer(long seconds) const;

 private:
  long fd_;
};

}  // namespace weft::runtime
