#include "command_line.hpp"

#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>
#include <map>

#include "config_file.hpp"
#include "gpudist/core/error.hpp"
#include "log.hpp"
#include "option_values.hpp"

namespace gpudist::app {
namespace {

constexpr const char* kConfigHelp = "Read options from a TOML file";

/// A key outside any section belongs to the subcommand that is running, unless its section has the
/// key too. The sections and keys of other subcommands are skipped, so one file can serve a whole
/// pipeline.
class ConfigReader : public CLI::ConfigTOML {
 public:
  explicit ConfigReader(const CLI::App& program) : program_(program) {}

  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    const std::vector<CLI::App*> running = program_.get_subcommands();
    if (running.empty()) return {};
    const std::vector<std::string>& files = program_.get_config_ptr()->results();
    if (files.size() > 1) throw InputError("--config is given more than once, and takes one file");
    std::map<std::string, Setting> chosen;
    for (const Setting& setting : read_settings(input, files[0])) {
      if (!applies(setting, *running[0])) continue;
      const auto [entry, is_new] = chosen.emplace(setting.option, setting);
      if (!is_new && entry->second.section == setting.section) {
        throw InputError(setting.place, ": ", setting.option, " is set twice");
      }
      if (!setting.section.empty()) entry->second = setting;
    }
    std::vector<CLI::ConfigItem> given;
    for (const auto& [name, setting] : chosen) {
      std::vector<std::string> values = values_for(*running[0]->get_option(name), setting);
      if (values.empty()) continue;
      // CLI11 acts on each at once, and the input policy must be known before any source.
      const bool is_urgent = running[0]->get_option(name)->get_trigger_on_parse();
      given.insert(is_urgent ? given.begin() : given.end(),
                   {{running[0]->get_name()}, name.substr(2), std::move(values)});
    }
    return given;
  }

 private:
  bool applies(const Setting& setting, const CLI::App& running) const {
    if (!setting.section.empty() && setting.section != running.get_name()) {
      if (is_subcommand(setting.section)) return false;
      throw InputError(setting.place, ": the section [", setting.section, "] names no subcommand");
    }
    if (setting.option == "--config" || setting.option == "--help") {
      throw InputError(setting.place, ": ", setting.option, " is for the command line only");
    }
    if (running.get_option_no_throw(setting.option) != nullptr) return true;
    if (setting.section.empty() && is_option_of_any(setting.option)) return false;
    throw InputError(setting.place, ": ", running.get_name(), " has no option ", setting.option);
  }

  /// None for a flag that is off, which then excludes no other option.
  static std::vector<std::string> values_for(const CLI::Option& option, const Setting& setting) {
    const int most = option.get_items_expected_max();
    if (most == 0 && !setting.boolean) {
      throw InputError(setting.place, ": ", setting.option, " is true or false, without quotes");
    }
    if (most == 1 && setting.values.size() != 1) {
      throw InputError(setting.place, ": ", setting.option, " takes one value, not an array");
    }
    return most == 0 && !*setting.boolean ? std::vector<std::string>() : setting.values;
  }

  bool is_subcommand(const std::string& name) const {
    const auto has_name = [&](const CLI::App* app) { return app->get_name() == name; };
    return !program_.get_subcommands(has_name).empty();
  }

  bool is_option_of_any(const std::string& name) const {
    const auto has_it = [&](const CLI::App* app) {
      return app->get_option_no_throw(name) != nullptr;
    };
    return !program_.get_subcommands(has_it).empty();
  }

  const CLI::App& program_;
};

std::vector<std::string> subcommand_names(const CLI::App& program) {
  std::vector<std::string> names;
  for (const CLI::App* app : program.get_subcommands({})) names.push_back(app->get_name());
  return names;
}

/// CLI11 would list all the words that it did not expect, backwards; the first is the mistake.
std::string unexpected_word_text(const CLI::App& program) {
  const std::string word = program.remaining(true).at(0);
  const std::vector<CLI::App*> running = program.get_subcommands();
  if (running.empty()) {
    const std::string names = join(subcommand_names(program), ", ");
    return concat("expected a subcommand (", names, "), not '", word, "'");
  }
  if (word.size() > 1 && word.starts_with('-')) {
    if (program.remaining_size() > 0) return "the subcommand comes first, before " + word;
    return concat(running[0]->get_name(), " has no option ", word);
  }
  const CLI::Option* in = running[0]->get_option_no_throw("--in");
  return concat("'", word, "' belongs to no option",
                in != nullptr && in->empty() ? concat("; an input is given as --in ", word) : "");
}

std::string mismatch_text(const CLI::App& program, const CLI::ParseError& error) {
  for (const CLI::App* app : program.get_subcommands()) {
    for (const CLI::Option* option : app->get_options()) {
      if (option->count() > 1 && option->get_items_expected_max() == 1) {
        return option->get_name() + " is given more than once, and takes one value";
      }
    }
  }
  return error.what();
}

OptionParser naming_its_option(const std::string& name, OptionParser parse) {
  return [name, parser = std::move(parse)](const std::string& text) {
    try {
      parser(text);
    } catch (const InputError& error) {
      std::throw_with_nested(InputError(name, " '", text, "': ", error.what()));
    }
  };
}

/// Empty if the option takes a file, a number or free text.
std::vector<std::string> words_taken_by(CLI::Option& option) {
  try {
    try {
      option.add_result(std::string())->run_callback();
    } catch (const InputError& error) {
      std::rethrow_if_nested(error);
    }
  } catch (const UnknownWord& error) {
    return error.words;
  } catch (const std::exception&) {
    return {};
  }
  return {};
}

/// What may stand in place of the last word. Where nothing is offered, the shell offers files.
std::vector<std::string> candidates(CLI::App& program, const std::vector<std::string>& words) {
  const auto is_named = [&](const CLI::App* app) { return app->get_name() == words[0]; };
  const std::vector<CLI::App*> named = program.get_subcommands(is_named);
  CLI::App& app = named.empty() ? program : *named[0];
  if (words.size() > 1) {
    const std::string& previous = words[words.size() - 2];
    CLI::Option* option = app.get_option_no_throw(previous);
    if (option != nullptr && option->get_items_expected_max() > 0) return words_taken_by(*option);
  }
  if (!words.back().starts_with('-')) {
    return words.size() == 1 ? subcommand_names(program) : std::vector<std::string>();
  }
  std::vector<std::string> names;
  for (const CLI::Option* option : app.get_options()) {
    if (option->nonpositional()) names.push_back(option->get_name());
  }
  return names;
}

void print_completions(CLI::App& program, const std::vector<std::string>& words) {
  for (const std::string& candidate : candidates(program, words)) {
    if (candidate.starts_with(words.back())) std::puts(candidate.c_str());
  }
}

}  // namespace

Subcommand& Subcommand::heading(const std::string& title) {
  heading_ = title;
  return *this;
}

Subcommand& Subcommand::flag(const std::string& names, bool& value, const std::string& help) {
  app_->add_flag(names, value, help)->group(heading_);
  return *this;
}

Subcommand& Subcommand::flag(const std::string& names, std::function<void()> set,
                             const std::string& help) {
  app_->add_flag_callback(names, std::move(set), help)->group(heading_);
  return *this;
}

Subcommand& Subcommand::source(const std::string& name, std::optional<Source>& value,
                               const std::string& help, const std::string& placeholder) {
  return option(
      name, placeholder,
      [&value, program = program_](const std::string& text) { value = program->open(text); }, help);
}

Subcommand& Subcommand::option(const std::string& names, const std::string& placeholder,
                               OptionParser parse, const std::string& help) {
  const OptionParser store = naming_its_option(split(names, ',').back(), std::move(parse));
  app_->add_option_function<std::string>(names, store, help)
      ->type_name(placeholder)
      ->group(heading_);
  return *this;
}

Subcommand& Subcommand::arguments(const std::string& name, const std::string& placeholder,
                                  OptionParser parse, const std::string& help) {
  const auto store =
      [parser = naming_its_option(name, std::move(parse))](const std::vector<std::string>& texts) {
        for (const std::string& text : texts) parser(text);
      };
  app_->add_option_function<std::vector<std::string>>(name, store, help)->type_name(placeholder);
  return *this;
}

Subcommand& Subcommand::repeatable(const std::string& name, const std::string& placeholder,
                                   OptionParser parse, const std::string& help) {
  arguments(name, placeholder, std::move(parse), help);
  app_->get_option(name)->allow_extra_args(false)->group(heading_);
  return *this;
}

Subcommand& Subcommand::required(const std::string& name) {
  app_->get_option(name)->required();
  return *this;
}

Subcommand& Subcommand::excludes(const std::string& name, const std::vector<std::string>& others) {
  for (const std::string& other : others) app_->get_option(name)->excludes(other);
  return *this;
}

Subcommand& Subcommand::examples(const std::vector<std::string>& commands) {
  app_->footer("Examples:\n  " + join(commands, "\n  "));
  return *this;
}

struct CommandLine::State {
  CLI::App program{"Exact distances and matches between sets, on the GPU or the CPU.", "gpudist"};
  std::map<const CLI::App*, std::function<int()>> actions;
  InputPolicy policy;
  bool quiet = false;
  bool verbose = false;

  void add_shared_options(CLI::App& app) {
    app.add_flag("-q,--quiet", quiet, "Log errors only");
    app.add_flag("-v,--verbose", verbose, "Log the plan and the timings too");
  }

  std::string usage_hint() const {
    const std::vector<CLI::App*> running = program.get_subcommands();
    return concat("see 'gpudist ", running.empty() ? "" : running[0]->get_name() + " ", "--help'");
  }
};

CommandLine::CommandLine() : state_(std::make_unique<State>()) {
  CLI::App& program = state_->program;
  program.set_version_flag("--version", concat("gpudist ", kVersion), "Print the version");
  program.set_config("--config", "", kConfigHelp)->type_name("FILE");
  program.config_formatter(std::make_shared<ConfigReader>(program));
  program.require_subcommand(0, 1);
  program.footer("Each subcommand has its own help:\n  gpudist match2nn --help");
  state_->add_shared_options(program);
}

CommandLine::~CommandLine() = default;

Subcommand CommandLine::add(const std::string& name, const std::string& summary,
                            std::function<int()> run) {
  CLI::App* app = state_->program.add_subcommand(name, summary);
  state_->add_shared_options(*app);
  app->add_flag("--follow-external", state_->policy.follow_external,
                "Read HDF5 external links, external storage and virtual datasets")
      ->trigger_on_parse();
  app->add_flag("--trust-sizes", state_->policy.trust_sizes,
                "Read arrays that their file does not store in full")
      ->trigger_on_parse();
  // CLI11 reads a config file for the whole program only, so this option hands its value on.
  const auto hand_on = [this](const std::string& file) {
    state_->program.get_config_ptr()->add_result(file);
  };
  app->add_option_function<std::string>("--config", hand_on, kConfigHelp)
      ->type_name("FILE")
      ->trigger_on_parse();
  state_->actions[app] = std::move(run);
  return {*this, *app};
}

Source CommandLine::open(const std::string& text) const {
  return gpudist::open(as_text(text), state_->policy);
}

std::vector<std::string> CommandLine::config_files() const {
  return state_->program.get_config_ptr()->results();
}

int CommandLine::run(int argc, const char* const* argv) {
  CLI::App& program = state_->program;
  if (argc > 2 && std::string_view(argv[1]) == "--complete") {
    print_completions(program, {argv + 2, argv + argc});
    return kExitDone;
  }
  try {
    program.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return program.exit(request);
  } catch (const CLI::ExtrasError&) {
    throw InputError(unexpected_word_text(program), "; ", state_->usage_hint());
  } catch (const CLI::ArgumentMismatch& error) {
    throw InputError(mismatch_text(program, error), "; ", state_->usage_hint());
  } catch (const CLI::ParseError& error) {
    throw InputError(error.what(), "; ", state_->usage_hint());
  }
  if (program.get_subcommands().empty()) {
    std::fputs(program.help().c_str(), stderr);
    return kExitBadInput;
  }
  if (state_->verbose) log::show_from(LogLevel::detail);
  if (state_->quiet) log::show_from(std::nullopt);
  return state_->actions.at(program.get_subcommands()[0])();
}

}  // namespace gpudist::app
