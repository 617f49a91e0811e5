// Makes the hardware, or the model, ready to take events, and puts it back as it was.
#pragma once

#include "consumer/state.h"

namespace weft::stm {

// Makes the policy, and turns on the sink and then the source, as far as they are not so already.
// After an error, nothing has changed. The model's sink goes in `model_folder`.
Result<Settings> SetUp(const Choice& choice, const std::string& model_folder);
// Undoes all that it can. The model's sink stays, as a real one keeps its bytes.
Result<> Restore(Settings& settings);
void RemoveModelSink(const Settings& settings);

// Whether the source is on because of `settings`.
bool OwnsSource(const Settings& settings);

// From now on, recordings go to the STM. Unless `discards`, it refuses to empty a sink that has not
// been drained.
Result<Settings> TurnOn(const State& state, const Choice& choice, const std::string& model_folder,
                        bool discards);
// Unless `discards`, what the sink holds can still be drained.
Result<> TurnOff(const State& state, bool discards);

}  // namespace weft::stm
