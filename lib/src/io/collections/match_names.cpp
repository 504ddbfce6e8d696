#include "io/collections/match_layouts.hpp"

#include <algorithm>
#include <string_view>
#include <unordered_map>

#include "gpudist/core/error.hpp"

namespace gpudist::io {
namespace {

struct NameRules {
  std::string_view layout;
  std::string_view forbidden;  ///< letters
  std::string_view reason;     ///< for forbidding them
  bool has_sides = true;       ///< it tells a query from a training image of the same name
  std::string (*key)(std::string) = [](std::string name) { return name; };
};

template <class... Parts>
[[noreturn]] void refuse(std::string_view layout, const Parts&... parts) {
  throw InputError("`layout` ", layout, " cannot hold ", parts...);
}

void check_names(const MatchSubject& subject, const NameRules& rules) {
  constexpr std::string_view kRemedy = "; rename it, or choose another layout";
  std::unordered_map<std::string, std::int32_t> images;
  for (const std::int32_t image : subject.pairs.images()) {
    const std::string& name = subject.names[image];
    if (name.empty() || name == ".") {
      refuse(rules.layout, "image ", image, ", whose name is '", name, "'", kRemedy);
    }
    if (name.find_first_of(rules.forbidden) != std::string::npos) {
      refuse(rules.layout, "the image '", name, "', because ", rules.reason, kRemedy);
    }
    const auto [entry, is_new] = images.emplace(rules.key(name), image);
    const std::string& other = subject.names[entry->second];
    const bool are_apart = entry->second < subject.first_train && image >= subject.first_train;
    if (!is_new && !(rules.has_sides && are_apart && other == name)) {
      refuse(rules.layout, "the image '", name, "' beside '", other, "', because both are written ",
             "as '", entry->first, "'", kRemedy);
    }
    entry->second = image;
  }
}

}  // namespace

std::string hloc_key(std::string name) {
  std::ranges::replace(name, '/', '-');
  return name;
}

void check_colmap_names(const MatchSubject& subject) {
  check_names(subject, {"colmap", " \t\n\v\f\r", "COLMAP ends a name at white space"});
}

void check_hloc_names(const MatchSubject& subject) {
  check_names(subject, {.layout = "hloc", .key = hloc_key});
}

void check_imc_names(const MatchSubject& subject) {
  check_names(subject,
              {"imc", "/-", "its pairs are named A-B, with no other '-' and no '/'", false});
  for (Index i = 0; i < subject.pairs.size(); ++i) {
    if (const auto [a, b] = subject.pairs[i]; a == b) {
      refuse("imc", "the image '", subject.names[a], "' paired with itself; remove that pair");
    }
  }
}

}  // namespace gpudist::io
