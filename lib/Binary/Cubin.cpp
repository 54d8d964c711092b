//===- Cubin.cpp - The kernels in a CUDA ELF file -------------------------===//
//
// The layout of NVIDIA's sections is not documented. docs/internals.md records
// what was measured.
//
//===----------------------------------------------------------------------===//

#include "Binary/Cubin.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/DebugInfo/DWARF/DWARFContext.h"
#include "llvm/DebugInfo/DWARF/DWARFDebugLine.h"
#include "llvm/Object/ELF.h"

using namespace kopt;
using namespace llvm;
using Elf = object::ELF64LEFile;
using support::endian::read16le, support::endian::read32le,
    support::endian::read64le;

namespace {

enum Attribute : uint8_t {
  MaxThreads = 0x05,
  ArchSpecific = 0x09,
  RequiredThreads = 0x10,
  FrameSize = 0x11,
  MinStackSize = 0x12,
  ParameterInfo = 0x17,
  RegisterCount = 0x2f,
  ClusterSize = 0x3d,
  WideParameterInfo = 0x45,
  BarrierCount = 0x4c,
  Annotations = 0x55,
};

/// One entry of a `.nv.info` or `.nv.compat` section.
struct Record {
  uint8_t attribute;
  uint16_t value;
  StringRef payload;

  /// 0 past the end.
  uint32_t word(size_t index) const {
    return payload.size() / 4 > index ? read32le(payload.data() + 4 * index)
                                      : 0;
  }
  Dim3 extent() const { return {word(0), word(1), word(2)}; }
};

} // namespace

static Error forEachRecord(StringRef section,
                           function_ref<void(const Record &)> visit) {
  constexpr char kFormatWithPayload = 4;
  while (section.size() >= 4) {
    uint16_t value = read16le(section.data() + 2);
    size_t size = section[0] == kFormatWithPayload ? value : 0;
    if (size + 4 > section.size())
      return createStringError("an attribute runs past the end of its section");
    visit({uint8_t(section[1]), value, section.substr(4, size)});
    section = section.drop_front(4 + size);
  }
  return Error::success();
}

bool Cubin::isCubin(StringRef bytes) {
  return bytes.starts_with(ELF::ElfMagic) && bytes.size() >= 20 &&
         read16le(bytes.data() + 18) == ELF::EM_CUDA;
}

uint64_t Cubin::sizeOf(StringRef bytes) {
  ELF::Elf64_Ehdr header = {};
  std::memcpy(&header, bytes.data(), std::min(bytes.size(), sizeof(header)));
  return std::max(
      header.e_shoff + uint64_t(header.e_shnum) * header.e_shentsize,
      header.e_phoff + uint64_t(header.e_phnum) * header.e_phentsize);
}

static void readKernelRecord(const Record &record, CubinKernel &kernel) {
  constexpr uint32_t kSpill = 1;
  if (record.attribute == RequiredThreads) {
    kernel.requiredBlock = record.extent();
  } else if (record.attribute == MaxThreads) {
    kernel.maxBlock = record.extent();
  } else if (record.attribute == ClusterSize) {
    kernel.cluster = record.extent();
  } else if (record.attribute == ParameterInfo ||
             record.attribute == WideParameterInfo) {
    size_t ordinal = record.word(1) & 0xffff;
    kernel.parameterSizes.resize(
        std::max(kernel.parameterSizes.size(), ordinal + 1));
    kernel.parameterSizes[ordinal] = record.attribute == ParameterInfo
                                         ? record.word(2) >> 18
                                         : record.word(2) & 0xffff;
  } else if (record.attribute == BarrierCount) {
    kernel.barriers = record.value & 0xff;
  } else if (record.attribute == Annotations) {
    for (size_t word = 0; record.word(word) == kSpill; word += 2)
      kernel.spillOffsets.push_back(record.word(word + 1));
  }
}

namespace {

class CubinReader {
public:
  CubinReader(const Elf &elf, Cubin &cubin) : elf(elf), cubin(cubin) {}

  Error run() {
    if (Error error = indexSections())
      return error;
    if (Error error = readArch())
      return error;
    if (Error error = readKernels())
      return error;
    // A callee with a section of its own has its own list of spills too.
    cubin.listsAllSpills &=
        !cubin.relocatable && codeSections == cubin.kernels.size();
    return forEachRecord(contents.lookup(".nv.info"),
                         [&](const Record &record) {
                           auto found = kernelOfSymbol.find(record.word(0));
                           if (found == kernelOfSymbol.end())
                             return;
                           CubinKernel &kernel = cubin.kernels[found->second];
                           if (record.attribute == RegisterCount)
                             kernel.registerCount = record.word(1);
                           // ptxas 12.4 writes all ones for the stack of a
                           // recursive kernel.
                           else if ((record.attribute == FrameSize ||
                                     record.attribute == MinStackSize) &&
                                    record.word(1) != UINT32_MAX)
                             kernel.stackBytes = std::max<uint64_t>(
                                 kernel.stackBytes.value_or(0), record.word(1));
                         });
  }

private:
  Error indexSections() {
    if (Error error = elf.sections().moveInto(sections))
      return error;
    if (sections.empty())
      return createStringError("it has no sections");
    StringRef names;
    if (Error error = elf.getSectionStringTable(sections).moveInto(names))
      return error;
    for (const Elf::Elf_Shdr &section : sections) {
      StringRef name;
      if (Error error = elf.getSectionName(section, names).moveInto(name))
        return error;
      if (section.sh_type == ELF::SHT_SYMTAB)
        symbolTable = &section;
      codeSections += name.starts_with(".text.");
      if (name.consume_front(".nv.shared.")) {
        sharedBytes[name] = section.sh_size;
      } else if (name.starts_with(".text.") || name.starts_with(".nv.info") ||
                 name == ".nv.compat") {
        Expected<ArrayRef<uint8_t>> bytes = elf.getSectionContents(section);
        if (!bytes)
          return bytes.takeError();
        contents[name] = toStringRef(*bytes);
      }
    }
    return Error::success();
  }

  Error readArch() {
    const Elf::Elf_Ehdr &header = elf.getHeader();
    bool isOldAbi = header.e_ident[ELF::EI_ABIVERSION] < 8;
    cubin.relocatable = header.e_type == ELF::ET_REL;
    // The old ABI keeps the toolkit's version in `e_version`.
    if (isOldAbi)
      cubin.oldRelease = header.e_version / 10 * 100 + header.e_version % 10;
    constexpr unsigned kFirstToListSpills = 1206;
    cubin.listsAllSpills = !isOldAbi || cubin.oldRelease >= kFirstToListSpills;
    cubin.arch.sm = header.e_flags >> (isOldAbi ? 0 : 8) & 0xff;
    if (header.e_flags & (isOldAbi ? 0x800 : 0x8))
      cubin.arch.suffix = 'a';
    return forEachRecord(
        contents.lookup(".nv.compat"), [&](const Record &record) {
          if (record.attribute == ArchSpecific && (record.value & 1))
            cubin.arch.suffix = 'a';
        });
  }

  Error readKernels() {
    constexpr uint8_t kEntryPoint = 0x10;
    if (!symbolTable)
      return createStringError("it has no symbol table");
    Elf::Elf_Sym_Range symbols;
    StringRef names;
    if (Error error = elf.symbols(symbolTable).moveInto(symbols))
      return error;
    if (Error error = elf.getStringTableForSymtab(*symbolTable).moveInto(names))
      return error;
    for (auto [index, symbol] : enumerate(symbols)) {
      if (symbol.getType() != ELF::STT_FUNC ||
          !(symbol.st_other & kEntryPoint) || symbol.isUndefined())
        continue;
      kernelOfSymbol[index] = cubin.kernels.size();
      CubinKernel &kernel = cubin.kernels.emplace_back();
      kernel.section = symbol.st_shndx;
      if (Error error = symbol.getName(names).moveInto(kernel.name))
        return error;
      if (Error error = readKernel(kernel))
        return error;
    }
    return Error::success();
  }

  Error readKernel(CubinKernel &kernel) {
    kernel.code = contents.lookup((".text." + kernel.name).str());
    if (kernel.code.empty())
      return createStringError("kernel '" + kernel.name + "' has no code");
    // Before there was an attribute, the barrier count was in the section's
    // flags.
    if (kernel.section < sections.size())
      kernel.barriers = sections[kernel.section].sh_flags >> 20 & 0x1f;
    // From sm_90 on, a linked section counts the bytes that the driver
    // reserves.
    constexpr uint64_t kReservedBytes = 1024;
    kernel.staticSmemBytes = sharedBytes.lookup(kernel.name);
    if (cubin.arch.sm >= 90 && !cubin.relocatable &&
        kernel.staticSmemBytes >= kReservedBytes)
      kernel.staticSmemBytes -= kReservedBytes;
    return forEachRecord(
        contents.lookup((".nv.info." + kernel.name).str()),
        [&](const Record &record) { readKernelRecord(record, kernel); });
  }

  const Elf &elf;
  Cubin &cubin;
  Elf::Elf_Shdr_Range sections;
  const Elf::Elf_Shdr *symbolTable = nullptr;
  DenseMap<StringRef, StringRef> contents;
  DenseMap<StringRef, uint64_t> sharedBytes;
  DenseMap<uint64_t, size_t> kernelOfSymbol;
  size_t codeSections = 0;
};

} // namespace

Expected<Cubin> Cubin::read(StringRef bytes) {
  Cubin cubin;
  cubin.bytes = bytes;
  Error error = [&]() -> Error {
    if (!isCubin(bytes) || bytes[ELF::EI_CLASS] != ELF::ELFCLASS64)
      return createStringError("it is not a 64-bit CUDA ELF file");
    if (sizeOf(bytes) > bytes.size())
      return createStringError("it has " + Twine(bytes.size()) + " of its " +
                               Twine(sizeOf(bytes)) + " bytes");
    Expected<Elf> elf = Elf::create(bytes);
    return elf ? CubinReader(*elf, cubin).run() : elf.takeError();
  }();
  if (error)
    return createStringError("the cubin is truncated or corrupt: " +
                             toString(std::move(error)));
  return cubin;
}

/// A copy of a line table's section, with the index of the kernel's section in
/// the upper half of each address. All kernels would otherwise start at address
/// 0.
static std::string relocateLineSection(const Elf &elf, StringRef name) {
  auto sections = cantFail(elf.sections());
  const Elf::Elf_Shdr *table = find_if(sections, [&](auto &section) {
    return expectedToOptional(elf.getSectionName(section)) == name;
  });
  if (table == sections.end())
    return "";
  std::string bytes =
      toStringRef(expectedToOptional(elf.getSectionContents(*table))
                      .value_or(ArrayRef<uint8_t>()))
          .str();
  for (const Elf::Elf_Shdr &section : sections) {
    if (section.sh_info != table - sections.begin() ||
        section.sh_link >= sections.size())
      continue;
    auto apply = [&](const auto &relocation, uint64_t addend) {
      auto symbol = expectedToOptional(
          elf.getRelocationSymbol(relocation, &sections[section.sh_link]));
      if (!symbol || !*symbol || bytes.size() < 8 ||
          relocation.r_offset > bytes.size() - 8)
        return;
      char *field = &bytes[relocation.r_offset];
      support::endian::write64le(field, (uint64_t((*symbol)->st_shndx) << 32) +
                                            (*symbol)->st_value + addend +
                                            read64le(field));
    };
    if (section.sh_type == ELF::SHT_RELA)
      for (const Elf::Elf_Rela &relocation :
           expectedToOptional(elf.relas(section))
               .value_or(Elf::Elf_Rela_Range()))
        apply(relocation, relocation.r_addend);
    if (section.sh_type == ELF::SHT_REL)
      for (const Elf::Elf_Rel &relocation :
           expectedToOptional(elf.rels(section)).value_or(Elf::Elf_Rel_Range()))
        apply(relocation, 0);
  }
  return bytes;
}

LineTable::LineTable(const Cubin &cubin, StringRef sectionName) {
  std::string bytes =
      relocateLineSection(cantFail(Elf::create(cubin.bytes)), sectionName);
  auto context =
      DWARFContext::create(StringMap<std::unique_ptr<MemoryBuffer>>(), 8, true);
  DWARFDataExtractor data(bytes, /*IsLittleEndian=*/true, /*AddressSize=*/8);
  DWARFDebugLine::SectionParser parser(data, *context, context->normal_units());
  while (!parser.done()) {
    DWARFDebugLine::LineTable table =
        parser.parseNext(consumeError, consumeError);
    for (const DWARFDebugLine::Row &row : table.Rows) {
      if (row.EndSequence || !row.Line)
        continue;
      SourceLocation location{"", row.Line, row.Column};
      table.getFileNameByIndex(
          row.File, "", DILineInfoSpecifier::FileLineInfoKind::RelativeFilePath,
          location.file);
      rows[row.Address.Address] = std::move(location);
    }
  }
}

SourceLocation LineTable::lookup(const CubinKernel &kernel,
                                 uint32_t offset) const {
  auto next = rows.upper_bound(uint64_t(kernel.section) << 32 | offset);
  if (next == rows.begin() || std::prev(next)->first >> 32 != kernel.section)
    return {};
  return std::prev(next)->second;
}
