#include "neighbours/match_graph.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gpudist {
namespace {

using io::Picture;

constexpr int kMargin = 20;
constexpr int kLine = Picture::kLineHeight;
constexpr Picture::Colour kGrey{45, 45, 45};

/// From blue to yellow.
Picture::Colour colour_of(double share) {
  const auto mixed = [&](double from, double to) {
    return static_cast<std::uint8_t>(std::lerp(from, to, share));
  };
  return {mixed(50, 255), mixed(100, 230), mixed(220, 40)};
}

/// The end of a long name, which is where names differ.
std::string shortened(const std::string& name, std::size_t most) {
  if (name.size() <= most) return name;
  std::size_t start = name.size() - most + 3;
  while ((name[start] & 0xC0) == 0x80) ++start;  // not within a letter
  return "..." + name.substr(start);
}

}  // namespace

MatchGraph::MatchGraph(const io::MatchSubject& subject, Index least_matches, bool is_drawn)
    : subject_(subject),
      least_matches_(least_matches),
      is_drawn_(is_drawn),
      leaders_(subject.names.size()) {
  std::iota(leaders_.begin(), leaders_.end(), 0);
}

std::int32_t MatchGraph::leader_of(std::int32_t image) {
  while (leaders_[image] != image) image = leaders_[image] = leaders_[leaders_[image]];
  return image;
}

void MatchGraph::add(ImagePair pair, Index matches) {
  if (matches < least_matches_ || pair.a == pair.b) return;
  const std::int32_t a = leader_of(pair.a);
  const std::int32_t b = leader_of(pair.b);
  leaders_[std::max(a, b)] = std::min(a, b);
  if (is_drawn_) edges_.emplace_back(pair, matches);
}

std::vector<std::vector<std::int32_t>> MatchGraph::groups() {
  std::vector<std::vector<std::int32_t>> found(leaders_.size());
  for (const std::int32_t image : subject_.pairs.images()) found[leader_of(image)].push_back(image);
  std::erase(found, std::vector<std::int32_t>());
  std::ranges::stable_sort(found, std::greater(), &std::vector<std::int32_t>::size);
  return found;
}

Picture MatchGraph::picture() {
  constexpr int kSide = 800;
  constexpr int kLeft = kSide + 2 * kMargin;
  constexpr int kListed = 11;
  Picture picture(kLeft + 480, kLeft);
  const auto all = groups();
  const Index images = std::ssize(subject_.pairs.images());
  const auto square = [&](Index row, Index column, Index count, Picture::Colour colour) {
    const auto edge = [&](Index place) {
      return static_cast<int>(kMargin + place * kSide / images);
    };
    picture.fill(edge(column), edge(row), std::max(edge(column + count) - edge(column), 1),
                 std::max(edge(row + count) - edge(row), 1), colour);
  };
  std::vector<Index> places(leaders_.size());
  for (Index next = 0; const auto& group : all) {
    square(next, next, std::ssize(group), kGrey);
    for (const std::int32_t image : group) places[image] = next++;
  }
  // Where pairs share a pixel, the best shows.
  std::ranges::stable_sort(edges_, {}, &std::pair<ImagePair, Index>::second);
  const Index most = std::max(edges_.empty() ? 0 : edges_.back().second, least_matches_ + 1);
  const auto ratio = [&](Index matches) {
    return std::log(static_cast<double>(matches) / least_matches_);
  };
  for (const auto& [pair, matches] : edges_) {
    square(places[pair.a], places[pair.b], 1, colour_of(ratio(matches) / ratio(most)));
    square(places[pair.b], places[pair.a], 1, colour_of(ratio(matches) / ratio(most)));
  }

  int baseline = kMargin - kLine / 4;
  const auto print = [&](const std::string& text) {
    picture.print(kLeft, baseline += kLine, text);
  };
  print(concat(counted(images, "image"), " in ", counted(std::ssize(all), "group")));
  print(concat(counted(std::ssize(edges_), "pair"), " with at least ", least_matches_, " matches"));
  for (int x = 0; x < 400; ++x) picture.fill(kLeft + x, baseline + 10, 1, 14, colour_of(x / 399.0));
  baseline += 24;
  print(concat(least_matches_));
  picture.print(kLeft + 360, baseline, concat(most));
  baseline += kLine / 2;
  for (Index i = 0; i < std::min<Index>(std::ssize(all), kListed); ++i) {
    print(all[i].size() > 1 ? concat(all[i].size(), " images, such as") : "alone:");
    print("    " + shortened(subject_.names[all[i][0]], 30));
  }
  if (std::ssize(all) > kListed) print(concat("and ", std::ssize(all) - kListed, " more"));
  return picture;
}

Picture picture_of(const MatchedPair& found, const io::MatchSubject& subject,
                   std::span<const RowSource> keypoints) {
  constexpr int kSide = 720;
  constexpr int kTop = kMargin + 2 * kLine;
  constexpr std::size_t kMostLines = 200;
  const std::array images{found.images.a, found.images.b};
  std::array<std::vector<Keypoint>, 2> points;
  int height = 0;
  for (int side = 0; side < 2; ++side) {
    const RowSource& rows = keypoints[images.at(side)];
    std::vector<Keypoint>& own = points.at(side);
    own.resize(rows.rows);
    rows.read(0, rows.rows, reinterpret_cast<std::uint8_t*>(own.data()));
    if (own.empty()) continue;
    const auto [left, right] = std::ranges::minmax(own, {}, &Keypoint::x);
    const auto [top, bottom] = std::ranges::minmax(own, {}, &Keypoint::y);
    const float scale = kSide / std::max({right.x - left.x, bottom.y - top.y, 1e-9F});
    for (Keypoint& at : own)
      at = {kMargin + side * (kSide + kMargin) + (at.x - left.x) * scale,
            kTop + (at.y - top.y) * scale};
    height = std::max(height, static_cast<int>((bottom.y - top.y) * scale));
  }
  Picture picture(2 * kSide + 3 * kMargin, kTop + height + kMargin);
  for (int side = 0; side < 2; ++side) {
    const int left = kMargin + side * (kSide + kMargin);
    picture.fill(left, kTop, kSide + 2, height + 2, kGrey);
    picture.print(left, 2 * kLine + 8, shortened(subject.names[images.at(side)], 50));
    for (const auto [x, y] : points.at(side))
      picture.fill(static_cast<int>(x), static_cast<int>(y), 2, 2, {150, 150, 150});
  }
  const std::size_t step = (found.matches.size() + found.rejected.size()) / kMostLines + 1;
  const auto draw = [&](std::span<const Match> matches, Picture::Colour colour) {
    for (std::size_t i = 0; i < matches.size(); i += step) {
      const Keypoint from = points[0][matches[i].rows[0]];
      const Keypoint to = points[1][matches[i].rows[1]];
      picture.line(from.x, from.y, to.x, to.y, colour);
    }
  };
  draw(found.rejected, {255, 110, 40});
  draw(found.matches, {60, 190, 255});
  constexpr std::array kGeometries{"no geometry", "a fundamental matrix", "a homography"};
  std::string title = concat(found.matches.size(), " matches (blue)");
  if (subject.is_verified)
    title += concat(" with ", kGeometries.at(found.two_view.geometry), ", ", found.rejected.size(),
                    " rejected (orange)");
  picture.print(kMargin, kLine, step > 1 ? concat(title, "; one in ", step, " is drawn") : title);
  return picture;
}

}  // namespace gpudist
