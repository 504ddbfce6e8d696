#include "io/results/timings_log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <utility>

#include "gpudist/core/error.hpp"
#include "io/csv/csv_writer.hpp"
#include "io/files/output_lock.hpp"

namespace gpudist::io {
namespace {

std::string header() {
  std::string text = "subcommand,input,device,kernel";
  for (const auto& [phase, seconds] : Timings{}.phases()) text += concat(',', phase);
  return text;
}

}  // namespace

TimingsLog::TimingsLog(std::string path) : path_(std::move(path)) {
  if (path_ == "-") throw InputError("`timings` needs a file, such as timings.csv or /dev/stderr");
  writable_path(path_);
  preamble();
}

std::string TimingsLog::preamble() const {
  std::ifstream file;
  if (!is_stream(path_)) file.open(path_, std::ios::binary);
  std::string start(256, '\0');
  start.resize(file.read(start.data(), std::ssize(start)).gcount());
  if (start.empty()) return header() + '\n';

  // A spreadsheet may have saved the file with a byte order mark and CRLF.
  if (start.starts_with("\xEF\xBB\xBF")) start.erase(0, 3);
  if (start.substr(0, start.find_first_of("\r\n")) != header()) {
    throw InputError("cannot add timings to ", path_, ": it does not start with the header ",
                     header(), "; choose another name");
  }
  file.clear();
  return file.seekg(-1, std::ios::end).get() == '\n' ? "" : "\n";
}

void TimingsLog::append(const std::string& subcommand, const std::string& input,
                        const Timings& timings) const {
  std::string row = join({csv_text(subcommand, ','), csv_text(input, ','),
                          csv_text(timings.device, ','), csv_text(timings.kernel, ',')},
                         ",");
  for (const auto& [phase, seconds] : timings.phases()) {
    const std::string number = shortest_text(seconds);
    row += concat(',', number, number.find_first_of(".e") == std::string::npos ? ".0" : "");
  }

  const bool existed = std::filesystem::exists(path_);
  WritableFile file(::open(path_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666), path_);
  std::optional<Turn> turn;
  if (!file.lock() && !is_stream(path_)) turn.emplace(writable_path(path_));
  const off_t old_size = lseek(file.fd(), 0, SEEK_END);
  try {
    file.write(concat(preamble(), row, '\n'));
  } catch (const SystemError&) {
    // Half a row would spoil the next run's row too.
    std::ignore = ftruncate(file.fd(), old_size);
    if (!existed && old_size == 0) unlink(path_.c_str());
    throw;
  }
  file.close();
}

}  // namespace gpudist::io
