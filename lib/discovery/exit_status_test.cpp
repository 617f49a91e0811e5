#include "discovery/exit_status.h"

#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>

#include <gtest/gtest.h>

namespace weft::discovery {
namespace {

pid_t StartIdleChild() {
  const pid_t child = fork();
  if (child != 0) return child;
  for (;;) pause();
}

TEST(ExitStatus, IsKnownBeforeAndAfterTheParentHasTakenIt) {
  const pid_t child = StartIdleChild();
  const ScopedFd pidfd(static_cast<int>(syscall(SYS_pidfd_open, child, 0)));
  kill(child, SIGUSR1);
  pollfd exited{pidfd.get(), POLLIN, 0};
  ASSERT_EQ(poll(&exited, 1, 60'000), 1);
  EXPECT_EQ(ReadExitStatus(child, pidfd.get()), SIGUSR1);
  waitpid(child, nullptr, 0);
  EXPECT_EQ(ReadExitStatus(child, pidfd.get()).has_value(), KernelKeepsExitStatus());
}

TEST(ExitStatus, IsNotTakenForZeroByOneWhoMayNotSeeIt) {
  if (geteuid() != 0) GTEST_SKIP() << "it takes a second user";
  const pid_t child = StartIdleChild();
  kill(child, SIGUSR1);
  siginfo_t ended{};
  ASSERT_EQ(waitid(P_PID, child, &ended, WEXITED | WNOWAIT), 0);
  ASSERT_EQ(seteuid(65534), 0);
  const std::optional<int> status = ReadExitStatus(child, -1);
  ASSERT_EQ(seteuid(0), 0);
  waitpid(child, nullptr, 0);
  EXPECT_EQ(status, std::nullopt);
}

TEST(ExitStatus, IsReportedByTheProcessConnector) {
  pid_t child = 0;
  Result<ExitReports> reports = ExitReports::Open([&child](pid_t pid) { return pid == child; });
  if (!reports) GTEST_SKIP() << reports.error().message;
  child = StartIdleChild();
  kill(child, SIGUSR2);
  waitpid(child, nullptr, 0);
  std::optional<int> status;
  for (int i = 0; i < 100 && !status; ++i) status = reports->Take(child);
  EXPECT_EQ(status, SIGUSR2);
}

}  // namespace
}  // namespace weft::discovery
