// What the commands that speak to weft-consumerd share.
#pragma once

#include "control/client.h"
#include "net/relay.h"
#include "tracectl/command.h"

namespace weft::tracectl {

class SessionCommand : public Command {
 public:
  using Command::Command;

  std::vector<Option> Options() final;
  int UnknownOptionStatus() const final { return 2; }
  Result<int> Run() final;

 protected:
  virtual std::vector<Option> OwnOptions() = 0;
  virtual Result<> Act() = 0;

  Option SessionOption();
  // -u and -k, and the refusal of LTTng's other domains.
  std::vector<Option> WithDomain(std::vector<Option> options);
  Result<control::Domain> ChosenDomain() const;

  // Asks about `session_`. A refusal is an error.
  Result<control::Reply> Ask(control::Order order) const;
  Result<control::SessionState> Describe() const;
  // The same as Ask, but it shows the reply, and a refusal only sets the exit status.
  Result<> Do(control::Order order);
  void Show(const control::Reply& reply);
  void Print(const std::string& lines) const;

  std::string session_;  // Empty for the current one.
  bool no_wait_ = false;
  bool json_ = false;
  bool user_ = false;
  bool kernel_ = false;

 private:
  control::Status status_ = control::Status::kDone;
};

// Starts the daemon unless it runs, or --no-sessiond forbids that.
Result<> EnsureDaemon();

// LTTng's: a number without a unit is microseconds.
Option PeriodOption(std::string names, std::string help, uint64_t& out);

// Where to write, as the user has given it.
struct DestinationOptions {
  std::vector<Option> With(std::vector<Option> options);  // -C, -D and those of a relay.
  Result<control::Destination> Parse() const;

  std::string place;  // A path or a URL.
  net::RelayTarget relay;
};
// Fails if `destination` is a relay that would not take the session.
Result<> CheckDestination(const control::SessionConfig& session,
                          const control::Destination& destination);

// In the order of `tracectl --help`.
void AddLifecycleCommands(std::vector<std::unique_ptr<Command>>& commands);
void AddChannelCommands(std::vector<std::unique_ptr<Command>>& commands);
void AddEventCommands(std::vector<std::unique_ptr<Command>>& commands);
void AddTrackCommands(std::vector<std::unique_ptr<Command>>& commands);
void AddRotationCommands(std::vector<std::unique_ptr<Command>>& commands);
void AddSaveCommands(std::vector<std::unique_ptr<Command>>& commands);
void AddTriggerCommands(std::vector<std::unique_ptr<Command>>& commands);
std::unique_ptr<Command> MakeCreateCommand();
std::unique_ptr<Command> MakeSnapshotCommand();
std::unique_ptr<Command> MakeStatusCommand();
std::unique_ptr<Command> MakeViewCommand();
std::unique_ptr<Command> MakeWatchCommand();

}  // namespace weft::tracectl
