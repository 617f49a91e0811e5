// Where a daemon keeps its sockets. Its folder is the first of these that applies:
//
//   $WEFT_HOME    /run/weft, for root    $XDG_RUNTIME_DIR/weft    /run/user/UID/weft /tmp/weft-UID
#pragma once

namespace weft::abi {

inline constexpr char kHomeVariable[] = "WEFT_HOME";
inline constexpr char kSystemFolder[] = "/run/weft";
inline constexpr char kRuntimeVariable[] = "XDG_RUNTIME_DIR";
inline constexpr char kLoginFolderPrefix[] = "/run/user/";
inline constexpr char kRuntimeSubfolder[] = "/weft";
inline constexpr char kFallbackFolderPrefix[] = "/tmp/weft-";

inline constexpr char kControlSocketName[] = "/control.sock";
// It exists only while the daemon wants processes. The daemon touches it every second, so that
// nobody waits for one that is stopped.
inline constexpr char kOfferSocketName[] = "/offer.sock";
inline constexpr int kStalledSeconds = 3;
inline constexpr int kDaemonWaitSeconds = 1;

}  // namespace weft::abi
