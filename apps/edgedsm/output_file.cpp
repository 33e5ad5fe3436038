#include "output_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <system_error>

#include "system.hpp"

namespace edgedsm::command {
namespace {

/// A new file in the target's folder, which is removed unless it takes the target's place.
class Draft {
 public:
  explicit Draft(const std::string& target)
      : path_(target.substr(0, target.rfind('/') + 1) + ".edgedsm-XXXXXX"),
        file_(::mkostemp(path_.data(), O_CLOEXEC)) {}
  ~Draft() {
    if (file_) ::unlink(path_.c_str());
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  const Descriptor& file() const { return file_; }

  bool replace(const std::string& target) {
    const mode_t mask = ::umask(0);
    ::umask(mask);
    struct stat old{};
    const mode_t mode = ::stat(target.c_str(), &old) == 0 ? old.st_mode & 0777 : 0666 & ~mask;
    ::fchmod(file_.get(), mode);
    if (::fsync(file_.get()) != 0 || std::rename(path_.c_str(), target.c_str()) != 0) return false;
    file_.close();
    return true;
  }

 private:
  std::string path_;
  Descriptor file_;
};

bool write_all(const Descriptor& file, const std::function<void(std::FILE*)>& fill) {
  if (!file) return false;
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(::fdopen(::dup(file.get()), "w"),
                                                               std::fclose);
  if (stream == nullptr) return false;
  try {
    fill(stream.get());
  } catch (const std::system_error& error) {
    errno = error.code().value();
    return false;
  }
  return std::fflush(stream.get()) == 0 && std::ferror(stream.get()) == 0;
}

/// As `/dev/stdout` is when the shell has sent it to a file, which must then keep its content.
bool is_standard_stream(const struct stat& file) {
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat open{};
    if (::fstat(stream, &open) == 0 && open.st_dev == file.st_dev && open.st_ino == file.st_ino) {
      return true;
    }
  }
  return false;
}

}  // namespace

OutputFile::OutputFile(std::string flag, std::string path)
    : flag_(std::move(flag)), path_(std::move(path)), target_(path_) {
  const auto refuse = [&](int error) { throw std::invalid_argument(complaint(error)); };
  if (struct stat file{}; ::stat(path_.c_str(), &file) == 0) {
    if (S_ISDIR(file.st_mode)) refuse(EISDIR);
    if (S_ISSOCK(file.st_mode)) refuse(ENXIO);
    if (::access(path_.c_str(), W_OK) != 0) refuse(errno);
    if (!S_ISREG(file.st_mode) || is_standard_stream(file)) {
      target_.clear();
      return;
    }
    std::array<char, PATH_MAX> resolved{};
    if (::realpath(path_.c_str(), resolved.data()) == nullptr) refuse(errno);
    target_ = resolved.data();
  } else if (errno != ENOENT) {
    refuse(errno);
  }
  if (const Draft trial(target_); !trial.file()) refuse(errno);
}

Descriptor OutputFile::scratch() const {
  const char* folder = std::getenv("TMPDIR");
  const Draft draft(!target_.empty() ? target_
                                     : std::string(folder != nullptr ? folder : "/tmp") + '/');
  Descriptor file(draft.file() ? ::fcntl(draft.file().get(), F_DUPFD_CLOEXEC, 0) : -1);
  if (!file) throw std::invalid_argument(complaint(errno));
  return file;
}

void OutputFile::write(std::string_view content) const {
  write([&](std::FILE* stream) { std::fwrite(content.data(), 1, content.size(), stream); });
}

void OutputFile::write(const std::function<void(std::FILE*)>& fill) const {
  if (target_.empty()) {
    const Descriptor stream(::open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (!write_all(stream, fill)) throw std::runtime_error(complaint(errno));
  } else if (Draft draft(target_); !write_all(draft.file(), fill) || !draft.replace(target_)) {
    throw std::runtime_error(complaint(errno));
  }
}

std::string OutputFile::complaint(int error) const {
  return fmt::format("{} '{}': cannot write it: {}", flag_, path_, std::strerror(error));
}

}  // namespace edgedsm::command
