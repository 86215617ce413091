// Reads the names by which exported programs call an op. They are outside data,
// so every method checks what it reads, and throws if that is not what it
// expects.

#ifndef EDGEFOLD_KERNELS_MESSAGE_TEXT_READER_H_
#define EDGEFOLD_KERNELS_MESSAGE_TEXT_READER_H_

#include <cstdint>
#include <string_view>

#include "kernels/message/expression.h"

namespace edgefold::internal {

class TextReader {
 public:
  // No integer in a name, and no size of a row, is larger. Sums of them cannot
  // overflow.
  static constexpr int64_t kLargestInteger = int64_t{1} << 40;

  explicit TextReader(std::string_view text) : rest_(text) {}

  // Skips any spaces, and then `token` if that comes next.
  bool Take(std::string_view token);
  void Expect(std::string_view token);
  bool AtEnd() const { return rest_.empty(); }

  // Returns the text before the next `delimiter`, and skips both.
  std::string_view Until(char delimiter);
  // Letters, digits and underscores.
  std::string_view Word();
  int64_t Integer();
  double Real();

  // These read what ShapeString, AxisName and Signature write.
  Shape ReadShape();
  Domain ReadDomain();
  ArraySpec ReadSpec();

 private:
  void SkipSpaces();
  template <class Number>
  Number ReadNumber();
  [[noreturn]] void Refuse(std::string_view expected) const;

  std::string_view rest_;
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MESSAGE_TEXT_READER_H_
