#pragma once

#include <string>
#include <vector>

#include "control/connection.h"
#include "control/messages.h"

namespace weft::control {

// Sends one request, and waits for its reply.
Result<Reply> Call(Connection& connection, const Request& request);
// The same on a connection of its own.
Result<Reply> Call(const Request& request);
// The same again, but a refusal is an error.
Result<Reply> Ask(const Request& request);

// Runs a program that takes --daemonize, until it says that it is ready. A `program` without a
// slash is looked for beside this one, and then on the PATH.
Result<> StartDaemon(const std::string& program, std::vector<std::string> arguments = {});

}  // namespace weft::control
