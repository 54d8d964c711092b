//===- Json.cpp - Reports as JSON, and back -------------------------------===//
//
// Each record lists its keys once, in `fields`, for the writer and the reader.
// The reader ignores keys that it does not know and keeps the default for those
// that are absent, so adding a key needs no new schema version.
//
//===----------------------------------------------------------------------===//

#include "Report/Json.h"
#include "Report/Names.h"
#include "Support/Text.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace kopt;
using namespace llvm;

static constexpr int64_t kSchema = 1;

template <typename Visit>
static void fields(Note &note, Visit visit) {
  visit("location", note.location);
  visit("message", note.message);
}

template <typename Visit>
static void fields(Finding &finding, Visit visit) {
  visit("id", finding.id);
  visit("severity", finding.severity);
  visit("kernel", finding.kernel);
  visit("location", finding.location);
  visit("cause", finding.cause);
  visit("ptxas_code", finding.ptxasCode);
  visit("message", finding.message);
  visit("fix", finding.fix);
  visit("notes", finding.notes);
}

template <typename Visit>
static void fields(RegisterChange &change, Visit visit) {
  visit("op", change.direction);
  visit("count", change.count);
}

template <typename Visit>
static void fields(SplitTrial &trial, Visit visit) {
  visit("counts", trial.counts);
  visit("spill_bytes", trial.spillBytes);
  visit("serialized", trial.serialized);
  visit("chosen", trial.chosen);
  visit.ifPresent("refusal", trial.refusal);
}

template <typename Visit>
static void fields(SetmaxnregReport &setmaxnreg, Visit visit) {
  visit("status", setmaxnreg.status);
  visit("pool", setmaxnreg.pool);
  visit("sass", setmaxnreg.sass);
  visit("warpgroups", setmaxnreg.warpgroups);
  visit("trials", setmaxnreg.trials);
}

template <typename Visit>
static void fields(SmemBuffer &buffer, Visit visit) {
  visit("name", buffer.name);
  visit("offset", buffer.offset);
  visit("size", buffer.size);
  visit("alignment", buffer.alignment);
  visit("location", buffer.location);
  visit("lifetime", buffer.lifetime);
}

template <typename Visit>
static void fields(KernelArgument::Box &box, Visit visit) {
  visit("swizzle", box.swizzle);
  visit("bytes", box.bytes);
}

template <typename Visit>
static void fields(KernelArgument &argument, Visit visit) {
  visit.ifPresent("name", argument.name);
  visit("kind", argument.kind);
  visit("type", argument.type);
  visit("parameters", argument.parameters);
  visit("shape", argument.shape);
  visit("strides", argument.strides);
  visit("offset", argument.offset);
  visit("contiguous", argument.contiguous);
  visit.ifPresent("constant", argument.isConstant);
  visit.ifPresent("box", argument.box);
}

template <typename Visit>
static void fields(Role &role, Visit visit) {
  visit("name", role.name);
  visit("first_warp", role.firstWarp);
  visit("warps", role.warps);
}

template <typename Visit>
static void fields(TimelineMark &mark, Visit visit) {
  visit("kind", mark.kind);
  visit("begin", mark.begin);
  visit("end", mark.end);
  visit("barrier", mark.barrier);
  visit("text", mark.text);
  visit.ifPresent("phase", mark.phase);
}

template <typename Visit>
static void fields(TimelineLane &lane, Visit visit) {
  visit("name", lane.name);
  visit("marks", lane.marks);
}

template <typename Visit>
static void fields(HungWarps &warps, Visit visit) {
  visit("state", warps.state);
  visit("warps", warps.warps);
  visit("location", warps.location);
  visit("awaits", warps.awaits);
  visit("signallers", warps.signallers);
}

template <typename Visit>
static void fields(HungBarrier &barrier, Visit visit) {
  visit("name", barrier.name);
  visit("phase", barrier.phase);
  visit("arrivals", barrier.arrivals);
  visit("count", barrier.count);
  visit("bytes", barrier.bytes);
  visit("expected_bytes", barrier.expectedBytes);
  visit("last_arrival", barrier.lastArrival);
  visit("is_awaited", barrier.isAwaited);
}

template <typename Visit>
static void fields(Hang &hang, Visit visit) {
  visit("counts", hang.counts);
  visit("warps", hang.warps);
  visit("barriers", hang.barriers);
}

template <typename Visit>
static void fields(Witness &witness, Visit visit) {
  visit("launch", witness.launch);
  visit("clean_launch", witness.cleanLaunch);
  visit("command", witness.command);
  visit("hang", witness.hang);
}

template <typename Visit>
static void fields(Requirement &requirement, Visit visit) {
  visit("message", requirement.message);
  visit("location", requirement.location);
}

template <typename Visit>
static void fields(SyncReport &sync, Visit visit) {
  visit("verdict", sync.verdict);
  visit("any_launch", sync.anyLaunch);
  visit("hang_free", sync.hangFree);
  visit("launch_count", sync.launchCount);
  visit("launches", sync.launches);
  visit("blocks_checked", sync.blocksChecked);
  visit("blocks_in_grid", sync.blocksInGrid);
  visit("preconditions", sync.preconditions);
  visit("assumes", sync.assumes);
  visit("not_checked", sync.notChecked);
  visit("reason", sync.reason);
  visit("witness", sync.witness);
  visit.ifPresent("timeline", sync.timeline);
  visit("timeline_start", sync.timelineStart);
}

template <typename Visit>
static void fields(BankConflict &conflict, Visit visit) {
  visit("location", conflict.location);
  visit("ways", conflict.ways);
  visit("fix", conflict.fix);
}

template <typename Visit>
static void fields(KernelReport &kernel, Visit visit) {
  std::string demangled = readableName(kernel.name);
  visit("name", kernel.name);
  visit("demangled_name", demangled);
  visit("file", kernel.file);
  visit("location", kernel.location);
  visit("arch", kernel.arch);
  visit("block", kernel.block);
  visit("block_assumed", kernel.blockAssumed);
  visit("cluster", kernel.cluster);
  visit("register_count", kernel.registerCount);
  visit("local_memory_size", kernel.localMemorySize);
  visit("spill_store_bytes", kernel.spillStoreBytes);
  visit("spill_load_bytes", kernel.spillLoadBytes);
  visit("spill_instructions", kernel.spillInstructions);
  visit("static_smem_bytes", kernel.staticSmemBytes);
  visit("dynamic_smem_bytes", kernel.dynamicSmemBytes);
  visit("has_runtime_smem", kernel.hasRuntimeSmem);
  visit("needs_smem_opt_in", kernel.needsSmemOptIn);
  visit("blocks_per_sm", kernel.blocksPerSm);
  visit("smem_bytes_to_next_block", kernel.smemBytesToNextBlock);
  visit("parameter_sizes", kernel.parameterSizes);
  visit("parameter_types", kernel.parameterTypes);
  visit("parameter_alignments", kernel.parameterAlignments);
  visit("parameter_writes", kernel.parameterWrites);
  visit("arguments", kernel.arguments);
  visit("smem", kernel.smem);
  visit("smem_layout", kernel.smemLayout);
  visit("smem_optimal", kernel.smemOptimal);
  visit("setmaxnreg", kernel.setmaxnreg);
  visit("wgmma", kernel.wgmma);
  visit("relocatable", kernel.relocatable);
  visit.ifPresent("roles", kernel.roles);
  visit("requirements", kernel.requirements);
  visit("waits_for_previous_grid", kernel.waitsForPreviousGrid);
  visit("sync", kernel.sync);
  visit("bank_conflicts", kernel.bankConflicts);
  visit("tmem_columns", kernel.tmemColumns);
  visit("tmem", kernel.tmem);
}

namespace {

struct Writer {
  json::OStream &json;

  template <typename T>
  void operator()(StringRef key, const T &value) const {
    json.attributeBegin(key);
    write(value);
    json.attributeEnd();
  }

  static bool isPresent(bool value) { return value; }
  template <typename T>
  static bool isPresent(const T &value) {
    return !value.empty();
  }
  template <typename T>
  static bool isPresent(const std::optional<T> &value) {
    return value.has_value();
  }

  /// Omits the key if its value is empty. This suits keys that few records
  /// have.
  template <typename T>
  void ifPresent(StringRef key, const T &value) const {
    if (isPresent(value))
      (*this)(key, value);
  }

  void write(const std::string &text) const {
    if (all_of(text, isPrint))
      return json.value(text.empty() ? json::Value(nullptr) : StringRef(text));
    json.rawValue(
        escapeControls(formatv("{0}", json::Value(validUtf8(text))).str()));
  }
  void write(const SourceLocation &location) const { write(location.str()); }
  template <typename T>
  void write(const std::optional<T> &value) const {
    value ? write(*value) : json.value(nullptr);
  }
  template <typename T>
  void write(const T &value) const {
    if constexpr (std::is_enum_v<T>) {
      json.value(nameOf(value));
    } else if constexpr (std::is_integral_v<T>) {
      json.value(value);
    } else if constexpr (is_detected<ValueOfRange, T>::value) {
      json.array([&] {
        for (const auto &item : value)
          write(item);
      });
    } else {
      json.object([&] { fields(const_cast<T &>(value), *this); });
    }
  }

  template <typename T>
  using ValueOfRange = typename T::value_type;
};

struct Reader {
  const json::Object &object;
  /// The first key whose value has the wrong type.
  std::string &badKey;

  template <typename T>
  void operator()(StringRef key, T &value) const {
    const json::Value *json = object.get(key);
    if (json && !json->getAsNull() && !read(*json, value) && badKey.empty())
      badKey = key.str();
  }

  template <typename T>
  void ifPresent(StringRef key, T &value) const {
    (*this)(key, value);
  }

  bool read(const json::Value &json, std::string &text) const {
    text = json.getAsString().value_or("").str();
    return json.getAsString().has_value();
  }
  bool read(const json::Value &json, SourceLocation &location) const {
    location = SourceLocation::parse(json.getAsString().value_or(""));
    return json.getAsString().has_value();
  }
  template <typename T>
  bool read(const json::Value &json, std::optional<T> &value) const {
    return json.getAsNull() || read(json, value.emplace());
  }
  template <typename T>
  bool read(const json::Value &json, std::vector<T> &items) const {
    const json::Array *array = json.getAsArray();
    return array && all_of(*array, [&](const json::Value &item) {
             return read(item, items.emplace_back());
           });
  }
  template <size_t N>
  bool read(const json::Value &json, std::array<unsigned, N> &items) const {
    std::vector<unsigned> numbers;
    if (!read(json, numbers) || numbers.size() != N)
      return false;
    copy(numbers, items.begin());
    return true;
  }
  template <typename T>
  bool read(const json::Value &json, T &value) const {
    if constexpr (std::is_enum_v<T>) {
      ArrayRef<StringLiteral> names = enumNames(value);
      const StringLiteral *name = find(names, json.getAsString().value_or(""));
      if (name != names.end())
        value = T(name - names.begin());
      return name != names.end();
    } else if constexpr (std::is_same_v<T, bool>) {
      value = json.getAsBoolean().value_or(false);
      return json.getAsBoolean().has_value();
    } else if constexpr (std::is_integral_v<T>) {
      value = json.getAsInteger().value_or(0);
      return json.getAsInteger().has_value();
    } else {
      if (const json::Object *record = json.getAsObject())
        fields(value, Reader{*record, badKey});
      return json.getAsObject();
    }
  }
};

} // namespace

std::string kopt::escapeControls(StringRef json) {
  return replaceControls(json, [](unsigned c) {
    return c == '\n' ? "\n" : "\\u" + utohexstr(c, /*LowerCase=*/true, 4);
  });
}

std::string kopt::toJson(const Report &report) {
  std::string json;
  raw_string_ostream os(json);
  writeJson(report, os);
  return json;
}

/// JSON has no number for a NaN or an infinity, so those are strings.
static void writeElements(json::OStream &json, ArrayRef<std::string> elements) {
  json.rawValue([&](raw_ostream &os) {
    os << "[";
    interleaveComma(elements, os, [&](StringRef element) {
      StringRef quote = element.contains('n') ? "\"" : "";
      os << quote << element << quote;
    });
    os << "]";
  });
}

static std::vector<std::string> readElements(const json::Value &list) {
  std::vector<std::string> elements;
  if (const json::Array *array = list.getAsArray())
    for (const json::Value &element : *array)
      if (element.getAsNumber() ||
          is_contained({"nan", "inf", "-inf"},
                       element.getAsString().value_or("")))
        elements.push_back(
            StringRef(formatv("{0}", element).str()).trim('"').str());
  return elements;
}

void kopt::writeJson(const Report &report, raw_ostream &os) {
  json::OStream json(os, /*IndentSize=*/1);
  Writer write{json};
  json.object([&] {
    write("schema", kSchema);
    write("ok", report.ok());
    json.attributeObject("toolchain", [&] {
      write("ptxas", report.ptxasVersion);
      write("ptxas_path", report.ptxasPath);
    });
    write("kernels", report.kernels);
    write("diagnostics", report.diagnostics);
    if (!report.output)
      return;
    write("output", *report.output);
    json.attributeObject("printed", [&] {
      for (const auto &[which, elements] : report.printed) {
        json.attributeBegin(json::fixUTF8(which));
        writeElements(json, elements);
        json.attributeEnd();
      }
    });
  });
  os << "\n";
}

Expected<Report> kopt::readJson(StringRef text) {
  if (Error error = checkNesting(text, ""))
    return createStringError(toString(std::move(error)));
  Expected<json::Value> json = json::parse(text);
  if (!json)
    return createStringError("not JSON: " + toString(json.takeError()));
  const json::Object *object = json->getAsObject();
  std::optional<int64_t> schema =
      object ? object->getInteger("schema") : std::nullopt;
  if (!schema || !object->getArray("kernels"))
    return createStringError("not a report from `kopt --json`");
  if (*schema > kSchema)
    return createStringError("the report has schema " + Twine(*schema) +
                             ", which needs a newer kopt");

  Report report;
  std::string badKey;
  if (const json::Object *toolchain = object->getObject("toolchain")) {
    Reader read{*toolchain, badKey};
    read("ptxas", report.ptxasVersion);
    read("ptxas_path", report.ptxasPath);
  }
  Reader read{*object, badKey};
  read("kernels", report.kernels);
  read("diagnostics", report.diagnostics);
  read("output", report.output);
  if (const json::Object *printed = object->getObject("printed"))
    for (const auto &[which, list] : *printed)
      report.printed[which.str()] = readElements(list);
  if (!badKey.empty())
    return createStringError("the report has a bad value for '" + badKey + "'");
  return report;
}
