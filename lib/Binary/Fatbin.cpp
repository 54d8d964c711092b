//===- Fatbin.cpp - NVIDIA's container for cubins and PTX -----------------===//
//
// The format is not documented. docs/internals.md records what was measured.
//
//===----------------------------------------------------------------------===//

#include "Binary/Fatbin.h"

#include "Support/InputLimits.h"

#include "llvm/BinaryFormat/ELF.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/MathExtras.h"

#include <lz4.h>
#include <zstd.h>

using namespace kopt;
using namespace llvm;
using support::ulittle16_t, support::ulittle32_t, support::ulittle64_t;

namespace {

struct EntryHeader {
  ulittle16_t kind, format;
  ulittle32_t headerSize;
  /// Padded to 8.
  ulittle64_t payloadSize;
  ulittle32_t compressedSize, optionsOffset;
  ulittle16_t minorVersion, majorVersion;
  ulittle32_t sm, nameOffset, nameSize;
  ulittle64_t flags, reserved, unpackedSize;
};
static_assert(sizeof(EntryHeader) == 64);

enum Flag : uint64_t {
  Always = 0x11,
  Lz4Block = 0x2000,
  ZstdFrame = 0x8000,
  ArchSpecific = 0x100000,
  FamilySpecific = 0x200000,
  Blackwell = 0x1000000,
};

} // namespace

static constexpr size_t kHeaderBytes = 16;

static Error corrupt(const Twine &why) {
  return createStringError("the fatbin is truncated or corrupt: " + why);
}

Expected<Fatbin> Fatbin::read(StringRef bytes) {
  if (bytes.size() < kHeaderBytes || !bytes.starts_with(kSignature))
    return corrupt("it has no valid header");
  uint64_t size = support::endian::read64le(bytes.data() + kSignature.size());
  if (size > bytes.size() - kHeaderBytes)
    return corrupt("it has " + Twine(bytes.size() - kHeaderBytes) + " of its " +
                   Twine(size) + " bytes");

  Fatbin fatbin{{}, kHeaderBytes + size};
  for (StringRef rest = bytes.substr(kHeaderBytes, size); !rest.empty();) {
    const auto *header = reinterpret_cast<const EntryHeader *>(rest.data());
    if (rest.size() < sizeof(EntryHeader) ||
        header->headerSize < sizeof(EntryHeader) ||
        header->headerSize > rest.size() ||
        header->payloadSize > rest.size() - header->headerSize ||
        header->compressedSize > header->payloadSize)
      return corrupt("entry " + Twine(fatbin.entries.size()) +
                     " runs past its end");
    if (header->kind == 0 || header->kind > UINT8_MAX)
      return corrupt("entry " + Twine(fatbin.entries.size()) +
                     " is of no known kind");
    FatbinEntry &entry = fatbin.entries.emplace_back();
    // Treat any other kind like LTO IR, as not yet machine code.
    entry.kind = header->kind == FatbinEntry::Ptx     ? FatbinEntry::Ptx
                 : header->kind == FatbinEntry::Cubin ? FatbinEntry::Cubin
                                                      : FatbinEntry::LtoIr;
    entry.arch = {header->sm, header->flags & ArchSpecific     ? 'a'
                              : header->flags & FamilySpecific ? 'f'
                                                               : '\0'};
    entry.codec = header->flags & ZstdFrame  ? FatbinEntry::Zstd
                  : header->flags & Lz4Block ? FatbinEntry::Lz4
                                             : FatbinEntry::Stored;
    // Both codecs refuse the padding.
    entry.payload =
        rest.substr(header->headerSize, entry.codec == FatbinEntry::Stored
                                            ? uint64_t(header->payloadSize)
                                            : header->compressedSize);
    entry.unpackedSize = header->unpackedSize;
    rest = rest.drop_front(header->headerSize + header->payloadSize);
  }
  return fatbin;
}

Expected<std::string> FatbinEntry::unpack() const {
  if (codec == Stored)
    return payload.str();
  if (std::max<uint64_t>(unpackedSize, payload.size()) > kMaxDecompressedBytes)
    return createStringError("a fatbin entry is over the limit of " +
                             Twine(kMaxDecompressedBytes / kMiB) +
                             " MiB when decompressed");
  // A corrupt size must not cause a huge allocation. Neither codec can expand
  // its input this much.
  if (unpackedSize / (codec == Lz4 ? 256 : 65536) > payload.size())
    return corrupt("an entry states an impossible size");
  std::string bytes(unpackedSize, '\0');
  uint64_t size =
      codec == Zstd
          ? ZSTD_decompress(bytes.data(), bytes.size(), payload.data(),
                            payload.size())
          : LZ4_decompress_safe(payload.data(), bytes.data(),
                                int(payload.size()), int(bytes.size()));
  if (size != unpackedSize)
    return corrupt("an entry does not decompress");
  return bytes;
}

std::string kopt::writeFatbin(StringRef cubin, StringRef ptx, Arch arch) {
  std::string bytes = Fatbin::kSignature.str();
  bytes.resize(kHeaderBytes);
  auto append = [&](FatbinEntry::Kind kind, StringRef payload, unsigned major,
                    unsigned minor) {
    EntryHeader header = {};
    header.kind = kind;
    header.format = 0x101;
    header.headerSize = sizeof(header);
    // PTX must end in a NUL.
    header.payloadSize =
        alignTo(payload.size() + (kind == FatbinEntry::Ptx), 8);
    header.majorVersion = major;
    header.minorVersion = minor;
    header.sm = arch.sm;
    header.flags = Always | (arch.suffix == 'a' ? ArchSpecific : 0) |
                   (arch.suffix == 'f' ? FamilySpecific : 0) |
                   (arch.sm >= 100 ? Blackwell : 0);
    bytes.append(reinterpret_cast<const char *>(&header), sizeof(header));
    bytes += payload;
    bytes.append(header.payloadSize - payload.size(), '\0');
  };
  append(FatbinEntry::Cubin, cubin, 1, uint8_t(cubin[ELF::EI_ABIVERSION]));
  StringRef version = ptx.split(".version").second.ltrim();
  unsigned major = 0, minor = 0;
  if (!version.consumeInteger(10, major) && version.consume_front(".") &&
      !version.consumeInteger(10, minor))
    append(FatbinEntry::Ptx, ptx, major, minor);
  support::endian::write64le(&bytes[Fatbin::kSignature.size()],
                             bytes.size() - kHeaderBytes);
  return bytes;
}
