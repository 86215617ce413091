#include "bindings/compiled/op_name.h"

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <system_error>

#include "kernels/errors.h"

namespace edgefold::bindings {
namespace {

using internal::Concat;
using internal::Fail;

constexpr std::string_view kPrefix = "edgefold/";
constexpr uint64_t kFormat = 1;
constexpr size_t kMostBytes = size_t{4} << 20;

// FNV-1a, which any change of one byte alters. Damage can leave a name valid,
// as when one digit of a constant changes.
std::string ChecksumOf(std::string_view text) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const char c : text)
    hash = (hash ^ static_cast<uint8_t>(c)) * 0x100000001B3;
  char digits[16];
  return {digits, std::to_chars(digits, digits + sizeof(digits), hash, 16).ptr};
}

// Returns what follows the format.
std::string_view CheckFormat(std::string_view name) {
  if (!name.starts_with(kPrefix))
    RefuseDamagedName(Concat("it does not start with '", kPrefix, "'"));
  const char* const last = name.data() + name.size();
  uint64_t format = 0;
  const auto [end, error] =
      std::from_chars(name.data() + kPrefix.size(), last, format);
  if (error != std::errc() || format == 0)
    RefuseDamagedName("it has no format");
  if (format > kFormat) {
    Fail("this program was exported by a later release of edgefold, in format ",
         format, ", and this release reads up to format ", kFormat,
         "; upgrade edgefold");
  }
  return {end, last};
}

}  // namespace

std::string MakeOpName(std::string_view op) {
  const std::string text =
      Concat(kPrefix, kFormat, " ", ReleaseDigest(), " ", op);
  return Concat(text, " #", ChecksumOf(text));
}

OpName ReadOpName(std::string_view name) {
  if (name.size() > kMostBytes) {
    Fail("the name of an edgefold op in this program is too large: it has ",
         name.size(), " bytes, and may have at most ", kMostBytes);
  }
  const std::string_view rest = CheckFormat(name);
  const size_t mark = rest.rfind(" #");
  const std::string_view checked = rest.substr(0, mark);
  if (mark == std::string_view::npos ||
      rest.substr(mark + 2) != ChecksumOf({name.begin(), checked.end()})) {
    RefuseDamagedName("its checksum does not match");
  }
  const size_t space = checked.find(' ', 1);
  if (!checked.starts_with(' ') || space == std::string_view::npos)
    RefuseDamagedName("it has no op");
  return {checked.substr(space + 1),
          checked.substr(1, space - 1) == ReleaseDigest()};
}

void RefuseDamagedName(std::string_view cause) {
  Fail("the name of an edgefold op in this program is damaged: ", cause,
       "; export the program again");
}

}  // namespace edgefold::bindings
