//===- HostBinary.cpp - Device code inside objects, archives and libraries ===//

#include "Binary/HostBinary.h"

#include "Binary/Cubin.h"
#include "Support/InputLimits.h"

#include "llvm/Object/Archive.h"
#include "llvm/Object/ELFObjectFile.h"

#include <cstring>

using namespace kopt;
using namespace llvm;

static bool isFatbin(StringRef bytes) {
  return bytes.starts_with(Fatbin::kSignature.take_front(4));
}

static bool isArchive(StringRef bytes) {
  return bytes.starts_with(object::ArchiveMagic) ||
         bytes.starts_with(object::ThinArchiveMagic);
}

bool kopt::isBinaryContainer(StringRef bytes) {
  return isFatbin(bytes) || isArchive(bytes) ||
         bytes.starts_with(ELF::ElfMagic);
}

StringRef kopt::skipTo(StringRef bytes, StringRef signature) {
  const auto *found = static_cast<const char *>(
      memmem(bytes.data(), bytes.size(), signature.data(), signature.size()));
  return bytes.substr(found ? found - bytes.data() : bytes.size());
}

bool kopt::containsDeviceCode(StringRef bytes) {
  if (isFatbin(bytes) || !skipTo(bytes, Fatbin::kSignature).empty())
    return true;
  while (!(bytes = skipTo(bytes, ELF::ElfMagic)).empty() &&
         !Cubin::isCubin(bytes))
    bytes = bytes.drop_front();
  return !bytes.empty();
}

namespace {

class Finder {
public:
  Error visit(MemoryBufferRef buffer, const std::string &file, unsigned depth) {
    StringRef bytes = buffer.getBuffer();
    if (depth > kMaxContainerDepth)
      return createStringError("archives are nested more than " +
                               Twine(kMaxContainerDepth) + " deep");
    if (Cubin::isCubin(bytes)) {
      addCubin(bytes, file);
      return Error::success();
    }
    if (isFatbin(bytes))
      return readFatbins(bytes, file);
    if (isArchive(bytes))
      return visitArchive(buffer, file, depth);
    return bytes.starts_with(ELF::ElfMagic) ? visitObject(buffer, file)
                                            : Error::success();
  }

  DeviceCode code;

private:
  void addCubin(StringRef bytes, const std::string &file) {
    FatbinEntry entry;
    entry.payload = bytes;
    code.items.push_back({file, {{entry}, bytes.size()}});
  }

  /// For bytes that hold fatbins and padding, and nothing else.
  Error readFatbins(StringRef bytes, const std::string &file) {
    while (!(bytes = bytes.ltrim('\0')).empty()) {
      Expected<Fatbin> fatbin = Fatbin::read(bytes);
      if (!fatbin)
        return fatbin.takeError();
      bytes = bytes.drop_front(fatbin->sizeInBytes);
      code.items.push_back({file, std::move(*fatbin)});
    }
    return Error::success();
  }

  /// Searches arbitrary data, where a signature with no valid file after it is
  /// a coincidence and not an error.
  void searchData(StringRef bytes, const std::string &file) {
    while (!bytes.empty()) {
      StringRef next = skipTo(bytes, Fatbin::kSignature);
      StringRef gap = bytes.drop_back(next.size());
      while (!(gap = skipTo(gap, ELF::ElfMagic)).empty()) {
        std::string aligned =
            Cubin::isCubin(gap) ? gap.take_front(Cubin::sizeOf(gap)).str() : "";
        bool valid =
            !aligned.empty() && expectedToOptional(Cubin::read(aligned));
        if (valid)
          addCubin(gap.take_front(aligned.size()), file);
        gap = gap.drop_front(valid ? aligned.size() : 1);
      }
      std::optional<Fatbin> fatbin = expectedToOptional(Fatbin::read(next));
      bytes = next.substr(fatbin ? fatbin->sizeInBytes : 1);
      if (fatbin)
        code.items.push_back({file, std::move(*fatbin)});
    }
  }

  Error visitObject(MemoryBufferRef buffer, const std::string &file) {
    auto object = object::ObjectFile::createELFObjectFile(buffer);
    if (!object)
      return damaged("ELF file", object.takeError());
    for (const object::SectionRef &section : (*object)->sections()) {
      if (section.isText() || section.isVirtual() || section.isDebugSection())
        continue;
      StringRef name, bytes;
      if (Error error = joinErrors(section.getName().moveInto(name),
                                   section.getContents().moveInto(bytes)))
        return damaged("ELF file", std::move(error));
      if (name != ".nv_fatbin" && name != "__nv_relfatbin")
        searchData(bytes, file);
      else if (Error error = readFatbins(bytes, file))
        return error;
    }
    return Error::success();
  }

  Error visitMember(const object::Archive::Child &child,
                    const std::string &file, unsigned depth) {
    Expected<MemoryBufferRef> member = child.getMemoryBufferRef();
    if (!member)
      return damaged("archive", member.takeError());
    // LLVM does not check that the last member is whole.
    StringRef whole = child.getParent()->getData();
    if (!child.getParent()->isThin() &&
        member->getBufferSize() >
            size_t(whole.end() - member->getBufferStart()))
      return damaged("archive",
                     createStringError("a member runs past its end"));
    return visit(*member,
                 file + "(" + member->getBufferIdentifier().str() + ")",
                 depth + 1);
  }

  Error visitArchive(MemoryBufferRef buffer, const std::string &file,
                     unsigned depth) {
    auto archive = object::Archive::create(buffer);
    if (!archive)
      return damaged("archive", archive.takeError());
    Error iteration = Error::success();
    for (const object::Archive::Child &child : (*archive)->children(iteration))
      if (Error error = visitMember(child, file, depth))
        return joinErrors(std::move(error), std::move(iteration));
    for (std::unique_ptr<MemoryBuffer> &member : (*archive)->takeThinBuffers())
      code.members.push_back(std::move(member));
    return iteration ? damaged("archive", std::move(iteration))
                     : Error::success();
  }

  static Error damaged(StringRef what, Error why) {
    return createStringError("the " + what + " is truncated or corrupt: " +
                             toString(std::move(why)));
  }
};

} // namespace

Expected<DeviceCode> kopt::findDeviceCode(MemoryBufferRef file) {
  Finder finder;
  if (Error error = finder.visit(file, file.getBufferIdentifier().str(), 0))
    return error;
  return std::move(finder.code);
}
