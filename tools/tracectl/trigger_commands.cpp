#include "tracectl/session_command.h"
#include "tracectl/session_text.h"
#include "tracectl/trigger_parser.h"

namespace weft::tracectl {
namespace {

class AddTrigger : public SessionCommand {
 public:
  AddTrigger()
      : SessionCommand("add-trigger", "Act on an event, a slow call, a crash or a rotation") {}

  std::vector<std::string>* TrailingWords() override { return &words_; }
  bool ParsesItsOwnWords() const override { return true; }
  std::string Details() const override { return kTriggerHelp; }

 private:
  std::vector<Option> OwnOptions() override {
    return {
        TextOption("--name", "NAME", "The trigger's name, before --condition (triggerN)", unused_),
        TextOption("--condition", "CONDITION", "When to act", unused_),
        TextOption("--action", "ACTION", "What to do; give as many as you need", unused_)};
  }

  Result<> Act() override {
    json_ = std::erase(words_, "--json") != 0;
    WEFT_TRY_VALUE(config, ParseTrigger(words_));
    WEFT_TRY(EnsureDaemon());
    return Do(control::AddTrigger{config});
  }

  std::vector<std::string> words_;
  std::string unused_;
};

class ListTriggers : public SessionCommand {
 public:
  ListTriggers()
      : SessionCommand("list-triggers", "Show the triggers, and how often each was met") {}

 private:
  std::vector<Option> OwnOptions() override { return {}; }

  Result<> Act() override {
    WEFT_TRY_VALUE(reply, Ask(control::ListTriggers{}));
    for (const control::TriggerState& trigger : reply.triggers)
      Print(json_ ? control::ToJson(trigger) : TextOf(trigger));
    return {};
  }
};

class RemoveTrigger : public SessionCommand {
 public:
  RemoveTrigger() : SessionCommand("remove-trigger", "Remove a trigger") {}

 private:
  std::vector<Option> OwnOptions() override {
    return {TextOption("trigger", "NAME", "Its name", name_), IgnoredOption("--owner-uid", "UID")};
  }

  Result<> Act() override {
    return name_.empty() ? Fail("name the trigger; see `tracectl list-triggers`")
                         : Do(control::RemoveTrigger{name_});
  }

  std::string name_;
};

}  // namespace

void AddTriggerCommands(std::vector<std::unique_ptr<Command>>& commands) {
  commands.push_back(std::make_unique<AddTrigger>());
  commands.push_back(std::make_unique<ListTriggers>());
  commands.push_back(std::make_unique<RemoveTrigger>());
}

}  // namespace weft::tracectl
