//===- ShortNames.cpp - Abbreviating long kernel names --------------------===//

#include "Report/ShortNames.h"

#include "Report/Names.h"

#include "llvm/Support/xxhash.h"

#include <map>
#include <set>

using namespace kopt;
using namespace llvm;

static constexpr size_t kLongestWhole = 72, kLongestHead = 40, kMostWords = 8;

std::string kopt::tagOf(StringRef symbol) {
  return "@" + utohexstr(xxh3_64bits(symbol) >> 40, /*LowerCase=*/true, 6);
}

static bool isNameChar(char c) { return isAlnum(c) || c == '_'; }

/// Whether the argument list that `text` starts in has a second argument.
static bool hasComma(StringRef text) {
  int depth = 0;
  for (char c : text) {
    depth += (c == '<' || c == '(') - (c == '>' || c == ')');
    if (depth < 0 || (depth == 0 && c == ','))
      return depth == 0;
  }
  return false;
}

namespace {

struct Parts {
  StringRef head;
  SmallVector<StringRef> words;
  bool isTemplate = false;

  StringRef wordAt(size_t index) const {
    return index < words.size() ? words[index] : "";
  }
};

} // namespace

/// Splits a name into a head and the words after it. The head is the first
/// template with several arguments, which skips a wrapper such as
/// `device_kernel<Gemm<...>>`.
static Parts splitName(StringRef name) {
  size_t first = name.find('<'), end = first;
  while (end != StringRef::npos && !hasComma(name.substr(end + 1)))
    end = name.find('<', end + 1);
  end = end == StringRef::npos ? first : end;
  Parts parts;
  parts.isTemplate = end != StringRef::npos;
  if (!parts.isTemplate)
    end = std::min(name.find('(', name.rfind("::") + 1), name.size());
  StringRef before = name.take_front(end);
  parts.head = before
                   .take_back(find_if_not(reverse(before), isNameChar) -
                              reverse(before).begin())
                   .take_front(kLongestHead);
  SplitString(name.substr(parts.head.end() - name.begin()), parts.words,
              parts.isTemplate ? "<>(),:*& " : "<>(),:*& _");
  return parts;
}

/// Returns each word position that distinguishes two names which no earlier
/// position distinguishes.
static SmallVector<size_t>
findDistinguishingWords(ArrayRef<const Parts *> family) {
  SmallVector<size_t> positions;
  std::vector<std::string> keys(family.size());
  size_t longest = 0, distinct = 1;
  for (const Parts *parts : family)
    longest = std::max(longest, parts->words.size());
  for (size_t at = 0; at < longest && positions.size() < kMostWords; ++at) {
    std::vector<std::string> longer = keys;
    for (auto [key, parts] : zip_equal(longer, family))
      key += (" " + parts->wordAt(at)).str();
    size_t count = std::set(longer.begin(), longer.end()).size();
    if (count == distinct)
      continue;
    positions.push_back(at);
    keys = std::move(longer);
    distinct = count;
  }
  return positions;
}

std::vector<std::string> kopt::shortNames(ArrayRef<StringRef> symbols) {
  std::vector<std::string> names;
  transform(symbols, std::back_inserter(names), readableName);
  std::vector<Parts> parts(names.size());
  std::map<StringRef, SmallVector<const Parts *>> families;
  for (auto [name, entry] : zip_equal(names, parts))
    if (name.size() > kLongestWhole)
      families[(entry = splitName(name)).head].push_back(&entry);

  std::vector<std::string> result = names;
  for (const auto &[head, family] : families) {
    SmallVector<size_t> positions = findDistinguishingWords(family);
    for (const Parts *member : family) {
      std::string text = head.str() + (member->isTemplate ? "<.." : "..");
      for (size_t position : positions)
        if (text.size() + member->wordAt(position).size() < kLongestWhole)
          text += (member->wordAt(position) + "..").str();
      size_t index = member - parts.data();
      result[index] =
          text + (member->isTemplate ? ">" : "") + tagOf(symbols[index]);
    }
  }
  return result;
}
