#include "io/parts/part.hpp"

#include <algorithm>

namespace gpudist::io {
namespace {

template <class... Words>
[[noreturn]] void refuse_foreign(const Part& part, const Part& other, const Words&... cause) {
  throw InputError(part.source.text(), " and ", other.source.text(),
                   " are parts of different jobs: ", cause...,
                   "; run every shard with the same input, options and N");
}

[[noreturn]] void refuse_differing(const Part& part, const Part& other,
                                   const std::string& attribute, const std::string& label) {
  constexpr std::size_t kLongestShown = 80;
  const std::string ours = parameter_text(part.attributes, attribute);
  const std::string theirs = parameter_text(other.attributes, attribute);
  if (std::max(ours.size(), theirs.size()) > kLongestShown) {
    refuse_foreign(part, other, "they differ in ", label);
  }
  refuse_foreign(part, other, label, " is ", ours, " in one and ", theirs, " in the other");
}

/// "cost (n float64), gradient (n x 3 float64)".
std::string datasets_text(const Part& part) {
  std::vector<std::string> entries;
  for (const auto& [name, info] : part.datasets) {
    std::string shape = "n";
    for (std::size_t axis = 1; axis < info.shape.size(); ++axis) {
      shape += concat(" x ", info.shape[axis]);
    }
    entries.push_back(concat(name, " (", shape, " ", info.type_name, ")"));
  }
  return join(entries, ", ");
}

/// An option may change what is read, and the input decides the part's own attributes; so the
/// first difference in this order is the cause.
void require_one_job(const Part& part, const Part& other) {
  const std::vector<std::string> names = differing_parameters(part.attributes, other.attributes);
  const auto require_same = [&](const std::string& attribute, const std::string& label) {
    if (std::ranges::count(names, attribute) > 0) refuse_differing(part, other, attribute, label);
  };
  require_same("subcommand", "the subcommand");
  require_same("shard_count", "the number of shards");
  for (const std::string& name : names) {
    if (!name.starts_with(kPartPrefix)) refuse_differing(part, other, name, name);
  }
  require_same("shard_layout", "layout");
  if (part.text("shard_input") != other.text("shard_input")) {
    refuse_foreign(part, other, "their inputs hold different values, or the same in another type");
  }
  if (!names.empty()) refuse_differing(part, other, names[0], names[0].substr(kPartPrefix.size()));
  if (datasets_text(part) != datasets_text(other)) {
    refuse_foreign(part, other, "one holds ", datasets_text(part), " and the other ",
                   datasets_text(other));
  }
}

void refuse_repeated(const Parts& parts) {
  const auto index = [](const Part& part) { return part.shard.index; };
  const auto first = std::ranges::adjacent_find(parts, {}, index);
  if (first == parts.end()) return;
  throw InputError("part ", first->shard.index, "/", first->shard.count, " is repeated, as ",
                   first[0].source.text(), " and ", first[1].source.text(), "; give each once");
}

void refuse_missing(const Parts& parts) {
  constexpr std::size_t kMostListed = 10;
  const int count = parts[0].shard.count;
  const Index missing = count - std::ssize(parts);
  if (missing == 0) return;
  std::vector<std::string> listed;
  auto next = parts.begin();
  for (int index = 0; index < count && listed.size() < kMostListed; ++index) {
    if (next != parts.end() && next->shard.index == index) {
      ++next;
    } else {
      listed.push_back(concat(index, "/", count));
    }
  }
  const Index rest = missing - std::ssize(listed);
  throw InputError("the job of ", parts[0].source.text(), " is missing ", counted(missing, "part"),
                   "; add the output of `shard` ", join(listed, ", "),
                   rest > 0 ? concat(" and ", rest, " more") : "");
}

void refuse_gaps(const Parts& parts) {
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Index first = i == 0 ? 0 : parts[i - 1].range.end();
    const bool ends_early = i + 1 == parts.size() && parts[i].range.end() != parts[i].items();
    if (parts[i].range.first == first && !ends_early) continue;
    throw InputError(parts[i].source.text(), " holds items ", parts[i].range.first, " to ",
                     parts[i].range.end(), ", which do not join up with the other parts; run ",
                     "every shard with the same version of gpudist");
  }
}

}  // namespace

Parts open_parts(const std::vector<Source>& sources) {
  if (sources.empty()) throw InputError("no parts; name the files that the shards wrote");
  Parts parts;
  for (const Source& source : sources) {
    parts.push_back(Part::read(source));
    require_one_job(parts.back(), parts.front());
  }
  std::ranges::stable_sort(parts, {}, [](const Part& part) { return part.shard.index; });
  refuse_repeated(parts);
  refuse_missing(parts);
  refuse_gaps(parts);
  for (const Part& part : parts) part.verify();
  return parts;
}

}  // namespace gpudist::io
