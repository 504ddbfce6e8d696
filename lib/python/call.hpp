#pragma once

// One call of a job from Python: its keywords, its GPU, and its signals.

#include "arrays.hpp"

namespace gpudist::python {

/// Takes a call's keywords into the fields of their names. None leaves a field at its default.
class Keywords {
 public:
  explicit Keywords(const nb::dict& given);

  /// Null if it was not given.
  nb::handle take(std::string_view name);

  template <class T>
  Keywords& operator()(const char* name, T& field) {
    if (const nb::handle value = take(name)) read(name, value, field);
    return *this;
  }

  /// For an enumeration, whose values have these names in order.
  template <class T, class Words>
  Keywords& word(const char* name, T& field, const Words& words) {
    if (const nb::handle value = take(name))
      assign(field, place_of(name, value, {std::begin(words), std::end(words)}));
    return *this;
  }

  /// `prefix` is "" for the main input, or "train." for the keywords train_header and so on.
  Keywords& table(const std::string& prefix, std::optional<Source>& own,
                  std::optional<Source>* in = nullptr);

  /// Raises TypeError for a keyword that was not taken.
  void finish() const;

 private:
  template <class T>
  void read(const char* name, nb::handle value, std::optional<T>& field) {
    read(name, value, field.emplace());
  }
  template <class T>
  void read(const char* name, nb::handle value, std::vector<T>& field) {
    if (!nb::isinstance<nb::list>(value)) return read(name, value, field.emplace_back());
    for (const nb::handle each : value) read(name, each, field.emplace_back());
  }
  void read(const char* name, nb::handle value, Source& field) const;
  static void read(const char* name, nb::handle value, bool& field);
  static void read(const char* name, nb::handle value, int& field);
  static void read(const char* name, nb::handle value, Index& field);
  static void read(const char* name, nb::handle value, double& field);
  static void read(const char* name, nb::handle value, UnitDecimal& field);
  static void read(const char* name, nb::handle value, std::string& field);

  static int place_of(const char* name, nb::handle value, const std::vector<std::string>& words);
  template <class T>
  static void assign(T& field, int place) {
    field = static_cast<T>(place);
  }
  template <class T>
  static void assign(std::optional<T>& field, int place) {
    field = static_cast<T>(place);
  }

  std::vector<std::pair<std::string_view, nb::handle>> left_;
  InputPolicy policy_;
};

/// Reads the keywords that all jobs have.
class Call {
 public:
  explicit Call(Keywords& keywords);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  /// Keeps the GPU's buffers for the next call.
  ~Call();

  /// Runs `work` without the GIL. Ctrl-C stops it.
  void run(const std::function<void()>& work);

  Context context;
  Output output;

 private:
  nb::handle progress_, log_;
};

/// Frees the buffers that no call is using. A forked child must not, and only forgets them.
void drop_idle_gpus(bool are_usable);

}  // namespace gpudist::python
