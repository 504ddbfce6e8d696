#include "neighbours/match_rule.hpp"

#include "gpudist/core/error.hpp"

namespace gpudist {

void validate(const DescriptorFormat& format, const MatchRule& rule) {
  validate(format);
  if (format.metric != metric_of(rule.under(format.metric).distance)) {
    throw InputError(
        "the descriptors' metric is not that of the rule; use metric_of(rule.distance)");
  }
}

}  // namespace gpudist
