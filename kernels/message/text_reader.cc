#include "kernels/message/text_reader.h"

#include <algorithm>
#include <charconv>
#include <string>
#include <system_error>

#include "kernels/attention/attention_spec.h"
#include "kernels/errors.h"

namespace edgefold::internal {
namespace {

bool IsInWord(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
         (c >= '0' && c <= '9') || c == '_';
}

void CheckKind(const ArraySpec& spec) {
  bool fits = true;
  switch (spec.kind) {
    case ArrayKind::kFeatures:
      return CheckFeatureType(spec.dtype, "an array of features");
    case ArrayKind::kWinners:
      fits = spec.dtype == kInt32 && spec.axis == Axis::kDst;
      break;
    case ArrayKind::kSeed:
      CheckSeed(spec);
      fits = spec.axis == Axis::kNone;
      break;
    case ArrayKind::kMap:
      fits = spec.dtype.is_integer() && spec.features.empty() &&
             spec.axis <= Axis::kEdge;
      break;
  }
  if (!fits) Fail("there is no such array as ", Signature(spec));
}

}  // namespace

void TextReader::SkipSpaces() {
  rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
}

void TextReader::Refuse(std::string_view expected) const {
  std::string found(rest_.substr(0, 20));
  // Python must be able to decode the message.
  std::ranges::replace_if(
      found, [](char c) { return c < ' ' || c > '~'; }, '?');
  Fail("expected ", expected, " at '", found, "'");
}

bool TextReader::Take(std::string_view token) {
  SkipSpaces();
  if (!rest_.starts_with(token)) return false;
  rest_.remove_prefix(token.size());
  return true;
}

void TextReader::Expect(std::string_view token) {
  if (!Take(token)) Refuse(Concat("'", token, "'"));
}

std::string_view TextReader::Until(char delimiter) {
  const size_t length = rest_.find(delimiter);
  if (length == std::string_view::npos)
    Refuse(std::string{'\'', delimiter, '\''});
  const std::string_view text = rest_.substr(0, length);
  rest_.remove_prefix(length + 1);
  return text;
}

std::string_view TextReader::Word() {
  constexpr size_t kLongest = 64;
  SkipSpaces();
  const std::string_view word(rest_.begin(),
                              std::ranges::find_if_not(rest_, IsInWord));
  if (word.empty() || word.size() > kLongest) Refuse("a word");
  rest_.remove_prefix(word.size());
  return word;
}

template <class Number>
Number TextReader::ReadNumber() {
  SkipSpaces();
  Number number{};
  const auto [end, error] =
      std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
  if (error != std::errc()) Refuse("a number");
  rest_.remove_prefix(end - rest_.data());
  return number;
}

int64_t TextReader::Integer() {
  const auto integer = ReadNumber<int64_t>();
  if (integer < -kLargestInteger || integer > kLargestInteger)
    Fail("the number ", integer, " is too large");
  return integer;
}

double TextReader::Real() { return ReadNumber<double>(); }

Shape TextReader::ReadShape() {
  Expect("(");
  Shape shape;
  double size = 1;
  while (!Take(")")) {
    shape.push_back(Integer());
    CheckAxes(std::ssize(shape));
    size *= static_cast<double>(std::max<int64_t>(shape.back(), 1));
    Take(",");
  }
  if (size > kLargestInteger ||
      std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; })) {
    Fail("no row can have the shape ", ShapeString(shape));
  }
  return shape;
}

Domain TextReader::ReadDomain() {
  if (Take("table")) {
    const int table = ReadNumber<int>();
    if (table < 0) Fail("there is no table ", table);
    return {Axis::kLabel, table};
  }
  for (const Axis axis :
       {Axis::kSrc, Axis::kDst, Axis::kEdge, Axis::kLabel, Axis::kNone}) {
    if (Take(AxisName(axis, -1))) return {axis};
  }
  Refuse("an axis");
}

ArraySpec TextReader::ReadSpec() {
  ArraySpec spec{};
  spec.kind = Take("winners:") ? ArrayKind::kWinners
              : Take("seed:")  ? ArrayKind::kSeed
              : Take("map:")   ? ArrayKind::kMap
                               : ArrayKind::kFeatures;
  spec.dtype = ParseDType(Word(), "an array");
  Expect("[");
  const Domain domain = ReadDomain();
  spec.axis = domain.axis;
  spec.table = domain.table;
  Expect("]");
  spec.features = ReadShape();
  CheckKind(spec);
  return spec;
}

}  // namespace edgefold::internal
