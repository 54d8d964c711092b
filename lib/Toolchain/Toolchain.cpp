//===- Toolchain.cpp - Finding and running NVIDIA's tools -----------------===//

#include "Toolchain/Toolchain.h"

#include "Report/Catalogue.h"
#include "Support/Files.h"
#include "Toolchain/LateFile.h"
#include "Toolchain/Process.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

#include <csignal>
#include <dlfcn.h>

using namespace kopt;
using namespace llvm;
namespace fs = llvm::sys::fs;

static constexpr unsigned kOldestRelease = 1204;

static std::string environment(StringRef name) {
  return sys::Process::GetEnv(name).value_or("");
}

static std::string realPath(const Twine &path) {
  SmallString<256> real;
  return fs::real_path(path, real) ? path.str() : real.str().str();
}

std::string kopt::ownBinaryPath() {
  Dl_info library = {};
  void *self = reinterpret_cast<void *>(&ownBinaryPath);
  bool isLibrary =
      dladdr(self, &library) && StringRef(library.dli_fname).contains(".so");
  return realPath(isLibrary ? library.dli_fname : "/proc/self/exe");
}

static std::string toolkitOf(StringRef tool) {
  return sys::path::parent_path(sys::path::parent_path(realPath(tool))).str();
}

/// The folder of NVIDIA's wheels, whether they are installed next to kopt's
/// wheel or in the build folder of ./dev.
static std::string ownToolkit() {
  return toolkitOf(ownBinaryPath()) + "/nvidia/cu13";
}

std::string kopt::ownPtxasPath() { return ownToolkit() + "/bin/ptxas"; }

/// The paths to try for `relative`, in order. PATH is used only for programs.
static std::vector<std::string> candidatesFor(StringRef relative) {
  std::vector<std::string> paths;
  auto add = [&](const std::string &toolkit) {
    if (!toolkit.empty())
      paths.push_back(toolkit + "/" + relative.str());
  };
  for (StringRef variable : {"CUDA_HOME", "CUDA_ROOT", "CUDA_PATH"})
    add(environment(variable));
  std::string searchPath = environment("PATH");
  for (StringRef folder : split(searchPath, ':'))
    if (relative.starts_with("bin/") && !folder.empty())
      paths.push_back((folder + relative.drop_front(3)).str());
  add(ownToolkit());
  add("/usr/local/cuda");
  return paths;
}

/// A link named ptxas may lead to kopt-ptxas, which must not run itself.
static bool isUsableTool(const std::string &path) {
  return fs::is_regular_file(path) && fs::can_execute(path) &&
         !sys::path::filename(realPath(path)).starts_with("kopt");
}

static Expected<std::string> findProgram(StringRef name, StringRef variable,
                                         std::string requested,
                                         StringRef besideTool) {
  if (requested.empty())
    requested = environment(variable);
  if (!requested.empty()) {
    if (isUsableTool(requested))
      return requested;
    return makeError(Rule::ToolchainFailed, {},
                     "cannot run " + name + ": '" + requested +
                         "' is not an executable " + name);
  }
  std::vector<std::string> paths = candidatesFor(("bin/" + name).str());
  if (!besideTool.empty())
    paths.insert(paths.begin(), (toolkitOf(besideTool) + "/bin/" + name).str());
  if (auto found = find_if(paths, isUsableTool); found != paths.end())
    return *found;
  return makeError(Rule::ToolchainFailed, {},
                   "cannot find " + name +
                       " in CUDA_HOME, PATH or /usr/local/cuda",
                   "install CUDA 12.4 or later, or `pip install nvidia-cuda-" +
                       (name == "ptxas" ? "nvcc" : name) +
                       "` beside kopt, or set " + variable);
}

Expected<std::string> kopt::findPtxas(StringRef requested) {
  return findProgram("ptxas", "KOPT_PTXAS", requested.str(), "");
}

Expected<std::string> kopt::findNvdisasm(StringRef ptxasPath) {
  return findProgram("nvdisasm", "KOPT_NVDISASM", "", ptxasPath);
}

Expected<std::string> kopt::findLibdevice(StringRef ptxasPath) {
  constexpr StringLiteral kRelative = "nvvm/libdevice/libdevice.10.bc";
  std::vector<std::string> paths{environment("KOPT_LIBDEVICE")};
  if (paths.front().empty()) {
    paths = candidatesFor(kRelative);
    paths.insert(paths.begin(), (toolkitOf(ptxasPath) + "/" + kRelative).str());
    paths.emplace_back(
        "/usr/lib/nvidia-cuda-toolkit/libdevice/libdevice.10.bc");
  }
  if (auto found =
          find_if(paths, [](auto &path) { return fs::is_regular_file(path); });
      found != paths.end())
    return *found;
  return makeError(Rule::ToolchainFailed, {},
                   "cannot find libdevice at '" + paths.front() + "'",
                   "install a CUDA toolkit, or `pip install nvidia-nvvm` "
                   "beside kopt, or set KOPT_LIBDEVICE");
}

Expected<Ptxas> Ptxas::open(StringRef requested, unsigned timeoutSeconds) {
  Ptxas ptxas;
  ptxas.timeoutSeconds = timeoutSeconds;
  if (Error error = findPtxas(requested).moveInto(ptxas.path))
    return error;
  constexpr unsigned kSecondsForVersion = 20;
  Expected<ProcessResult> banner = runProcess(
      ptxas.path, {"--version"}, std::min(timeoutSeconds, kSecondsForVersion));
  if (!banner)
    return banner.takeError();
  StringRef version =
      StringRef(banner->out).split(", V").second.take_until(isSpace);
  ptxas.version = version.str();
  unsigned major = 0, minor = 0;
  if (version.consumeInteger(10, major) || !version.consume_front(".") ||
      version.consumeInteger(10, minor))
    return makeError(Rule::ToolchainFailed, {},
                     "'" + ptxas.path +
                         " --version' does not print a ptxas version",
                     "name a real ptxas with --ptxas");
  ptxas.release = major * 100 + minor;
  if (ptxas.release < kOldestRelease && requested.empty() &&
      environment("KOPT_PTXAS").empty() && isUsableTool(ownPtxasPath()))
    return open(ownPtxasPath(), timeoutSeconds);
  if (ptxas.release < kOldestRelease)
    return makeError(Rule::ToolchainFailed, {},
                     "ptxas " + ptxas.version + " at '" + ptxas.path +
                         "' is too old",
                     "install CUDA 12.4 or later, or `pip install "
                     "nvidia-cuda-nvcc` beside kopt");
  return ptxas;
}

unsigned Ptxas::newestPtxVersion() const {
  if (release >= 1300)
    return 90 + std::min(release - 1300, 9u);
  return release >= 1209   ? 88
         : release >= 1208 ? 87
         : release >= 1205 ? 85
                           : 84;
}

/// A ptxas that has started, and waits for its input.
struct kopt::WaitingPtxas {
  std::string arch;
  std::vector<std::string> arguments;
  std::unique_ptr<LateFile> input;
  TemporaryFile output;
  Process process;
};

static Expected<Process> start(const Ptxas &ptxas, Arch arch,
                               ArrayRef<std::string> arguments,
                               const std::string &input,
                               const TemporaryFile &output) {
  std::vector<std::string> all{"-arch=" + arch.name(), "-v", input, "-o",
                               output.path()};
  append_range(all, arguments);
  return Process::start(ptxas.path, all);
}

void Ptxas::startEarly(Arch arch, ArrayRef<std::string> arguments) {
  // A script around ptxas may expect a regular file.
  file_magic kind;
  if (identify_magic(path, kind) || kind == file_magic::unknown)
    return;
  std::unique_ptr<LateFile> input = LateFile::create();
  std::optional<TemporaryFile> output =
      expectedToOptional(TemporaryFile::create("cubin"));
  if (!input || !output)
    return;
  if (auto process = expectedToOptional(
          start(*this, arch, arguments, input->path(), *output)))
    waiting = std::make_shared<std::unique_ptr<WaitingPtxas>>(
        new WaitingPtxas{arch.name(), arguments, std::move(input),
                         std::move(*output), std::move(*process)});
}

static Expected<Assembly> finish(const Ptxas &ptxas, Process &process,
                                 Arch arch, StringRef input,
                                 const TemporaryFile &output,
                                 function_ref<void()> meanwhile) {
  if (meanwhile)
    meanwhile();
  Expected<ProcessResult> result = process.finish(ptxas.timeoutSeconds);
  if (!result)
    return result.takeError();

  // A temporary name would make the log differ from run to run.
  Assembly assembly{"", join(split(result->out + result->err, input), "input")};
  StringRef log = assembly.log;
  if (log.contains("for option 'gpu-name'") || log.contains("Could not open") ||
      log.contains("could not be opened") || log.contains("writing file"))
    return makeError(Rule::ToolchainFailed, {},
                     "ptxas " + ptxas.version +
                         " cannot do this job: " + log.trim().take_front(400),
                     "check the temporary folder, or use a ptxas that knows " +
                         arch.name());
  if (log.contains("Memory allocation failure") ||
      log.contains_insensitive("out of memory"))
    return makeError(
        Rule::ToolchainFailed, {}, "ptxas ran out of memory",
        "give ptxas more memory, or assemble fewer kernels at a time");
  if (result->exitCode != 0) {
    // ptxas exits with 255 when it rejects its input. A wrapper shell reports a
    // signal as 128 plus the signal's number.
    bool wasKilled = result->exitCode > 128 && result->exitCode <= 128 + NSIG;
    if (!wasKilled && log.contains("ptxas") &&
        (log.contains("error ") || log.contains("fatal ")))
      return assembly;
    return makeError(Rule::ToolchainFailed, {},
                     "ptxas at '" + ptxas.path + "' exited with status " +
                         Twine(result->exitCode) +
                         (log.empty()
                              ? " and no message"
                              : ": " + log.trim().take_front(400).str()));
  }
  if (auto bytes = expectedToOptional(readFile(output.path())))
    assembly.cubin = (*bytes)->getBuffer().str();
  if (assembly.cubin.empty())
    return makeError(Rule::ToolchainFailed, {},
                     "ptxas at '" + ptxas.path +
                         "' reported success but wrote no cubin",
                     "check that the temporary folder has free space");
  return assembly;
}

Expected<Assembly> Ptxas::assemble(StringRef ptx, Arch arch,
                                   ArrayRef<std::string> arguments,
                                   function_ref<void()> meanwhile) const {
  if (std::unique_ptr<WaitingPtxas> early =
          waiting ? std::move(*waiting) : nullptr;
      early && early->arch == arch.name() &&
      arguments.equals(early->arguments) && early->input->write(ptx))
    return finish(*this, early->process, arch, early->input->path(),
                  early->output, meanwhile);
  Expected<TemporaryFile> input = TemporaryFile::create("ptx", ptx);
  if (!input)
    return input.takeError();
  Expected<TemporaryFile> output = TemporaryFile::create("cubin");
  if (!output)
    return output.takeError();
  Expected<Process> process =
      start(*this, arch, arguments, input->path(), *output);
  if (!process)
    return process.takeError();
  return finish(*this, *process, arch, input->path(), *output, meanwhile);
}

Error Ptxas::blameBadOutput(Error why) const {
  return makeError(Rule::ToolchainFailed, {},
                   "ptxas at '" + path +
                       "' wrote a bad file: " + toString(std::move(why)));
}

Expected<std::string> kopt::disassemble(StringRef cubin, StringRef ptxasPath,
                                        unsigned timeoutSeconds) {
  Expected<std::string> tool = findNvdisasm(ptxasPath);
  if (!tool)
    return tool.takeError();
  Expected<TemporaryFile> input = TemporaryFile::create("cubin", cubin);
  if (!input)
    return input.takeError();
  Expected<ProcessResult> result =
      runProcess(*tool, {"-c", input->path()}, timeoutSeconds);
  if (!result)
    return result.takeError();
  if (result->exitCode != 0)
    return makeError(Rule::ToolchainFailed, {},
                     "'" + *tool + "' cannot read the cubin: " +
                         StringRef(result->err).trim(),
                     "set KOPT_NVDISASM to one that is as new as ptxas");
  return std::move(result->out);
}
