#ifndef EDGEFOLD_KERNELS_ERRORS_H_
#define EDGEFOLD_KERNELS_ERRORS_H_

#include <charconv>
#include <stdexcept>
#include <string>
#include <type_traits>

namespace edgefold {

// Thrown when an array has the wrong element type. Every other bad argument
// throws a plain std::invalid_argument.
class TypeError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

namespace internal {

// The shortest text that reads back as the same number.
inline std::string RealString(double value) {
  char text[32];
  return {text, std::to_chars(text, text + sizeof(text), value).ptr};
}

template <class... Parts>
std::string Concat(const Parts&... parts) {
  std::string text;
  const auto append = [&text]<class Part>(const Part& part) {
    if constexpr (std::is_integral_v<Part>) {
      text += std::to_string(part);
    } else {
      text += part;
    }
  };
  (append(parts), ...);
  return text;
}

template <class Error = std::invalid_argument, class... Parts>
[[noreturn]] void Fail(const Parts&... parts) {
  throw Error(Concat(parts...));
}

}  // namespace internal
}  // namespace edgefold

#endif  // EDGEFOLD_KERNELS_ERRORS_H_
