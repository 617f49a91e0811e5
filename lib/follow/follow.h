// Reads a trace while it grows, in time order, until its recording ends.
#pragma once

#include <set>
#include <string>

#include "ctf/stream_cursor.h"
#include "schema/catalog.h"
#include "schema/event.h"

namespace weft::follow {

// Times count from the Unix epoch.
class Follower : public EventVisitor {
 public:
  // Before the first events, and again whenever the catalog has grown.
  virtual Result<> OnCatalog(const Catalog& catalog) = 0;
  // All that is known so far has been visited. Returning false stops the following.
  virtual bool OnPause(uint64_t time) = 0;
  virtual void OnDamage(const ctf::Damage& damage) = 0;
  // After the last events: a recording did not end as it should, and later ones may be missing.
  virtual void OnCutOff() = 0;
};

// All traces under `folder`, through rotations, until none is being recorded.
Result<> FollowFolder(const std::string& folder, Follower& follower);
// net://RELAY[:PORT]/host/HOST/SESSION, until the session ends.
Result<> FollowLive(const std::string& url, Follower& follower);

}  // namespace weft::follow
