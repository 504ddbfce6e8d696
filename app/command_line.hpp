#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gpudist/source.hpp"

// CLI11 adds half a minute of compiling and linting to each file that includes it, so only
// command_line.cpp does.
namespace CLI {
class App;
}

namespace gpudist::app {

inline constexpr int kExitDone = 0;
inline constexpr int kExitFailure = 1;
inline constexpr int kExitBadInput = 2;

/// Stores an option's text in its variable, or throws InputError saying what was expected.
using OptionParser = std::function<void(const std::string& text)>;

/// From the parser of an option that takes one of some words. Completion gives a parser the empty
/// text, and offers the words that come back.
struct UnknownWord : InputError {
  explicit UnknownWord(std::vector<std::string> known)
      : InputError("expected one of ", join(known, ", ")), words(std::move(known)) {}
  std::vector<std::string> words;
};

class CommandLine;

/// Declares one subcommand's options. The variables must live until the subcommand has run.
class Subcommand {
 public:
  Subcommand(const CommandLine& program, CLI::App& app) : program_(&program), app_(&app) {}

  /// Lists the options declared from now on under a heading.
  Subcommand& heading(const std::string& title);
  Subcommand& flag(const std::string& names, bool& value, const std::string& help);
  Subcommand& flag(const std::string& names, std::function<void()> set, const std::string& help);
  Subcommand& source(const std::string& name, std::optional<Source>& value, const std::string& help,
                     const std::string& placeholder = "SOURCE");
  /// `names` is "--long", "-s,--long" or, for a positional argument, "NAME".
  Subcommand& option(const std::string& names, const std::string& placeholder, OptionParser parse,
                     const std::string& help);
  /// Any number of positional arguments; `parse` gets each in turn.
  Subcommand& arguments(const std::string& name, const std::string& placeholder, OptionParser parse,
                        const std::string& help);
  /// An option that may be given many times, with one value each; `parse` gets each in turn.
  Subcommand& repeatable(const std::string& name, const std::string& placeholder,
                         OptionParser parse, const std::string& help);
  Subcommand& required(const std::string& name);
  /// Refuses `name` together with any of `others`.
  Subcommand& excludes(const std::string& name, const std::vector<std::string>& others);
  Subcommand& examples(const std::vector<std::string>& commands);

 private:
  const CommandLine* program_;
  CLI::App* app_;
  std::string heading_ = "Options";
};

/// The program's subcommands. Each also takes -q, -v, --config, --help and the input policy.
class CommandLine {
 public:
  CommandLine();
  ~CommandLine();

  /// `run` returns the exit status.
  Subcommand add(const std::string& name, const std::string& summary, std::function<int()> run);

  /// With the input policy, whose options are read before any other.
  Source open(const std::string& text) const;
  /// What --config named.
  std::vector<std::string> config_files() const;

  /// Runs the subcommand that the arguments name. Throws InputError for wrong usage.
  /// `--complete WORD...` prints instead what the last word may become, for completion.bash.
  int run(int argc, const char* const* argv);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gpudist::app
