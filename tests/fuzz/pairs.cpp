#include "harness.hpp"
#include "io/collections/collection.hpp"

void gpudist::fuzz::parse(std::string_view input) {
  const io::Collection images{
      .names = {"0", "1", "a.jpg", "b c.jpg", "#d", "e,f", "g\"", "h", "h"}};
  const io::Collection train{.names = {"1", "a.jpg", "x;y"}};
  const bool has_train = input.size() % 2 == 1;
  const PairList pairs = io::read_pairs(as_file(input), images, has_train ? &train : nullptr);
  const Index first_b = has_train ? std::ssize(images.names) : 0;
  const Index end_b = first_b + std::ssize(has_train ? train.names : images.names);
  for (Index position = 0; position < pairs.size(); ++position) {
    const auto [a, b] = pairs[position];
    require(a >= 0 && a < std::ssize(images.names) && b >= first_b && b < end_b);
  }
}
