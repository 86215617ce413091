#include "kernels/cuda/fold/generated/source.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "kernels/cuda/device/block.h"
#include "kernels/cuda/fold/generated/call.h"
#include "kernels/errors.h"

namespace edgefold::internal::cuda {
namespace {

using Code = Step::Code;
using Time = KernelLayout::Time;

std::string_view Flag(bool value) { return value ? "true" : "false"; }

std::string_view ElementName(DType dtype) {
  if (dtype == kFloat16) return "Element::kFloat16";
  if (dtype == kBFloat16) return "Element::kBFloat16";
  return dtype == kFloat32 ? "Element::kFloat32" : "Element::kFloat64";
}

std::string FunctionText(Elementwise function) {
  constexpr std::string_view kParameters[] = {"", "Real x", "Real x, Real y",
                                              "Real x, Real y, Real z"};
  switch (function) {
#define EDGEFOLD_CASE(name, arity, value, ...) \
  case Elementwise::k##name:                   \
    return Concat("[](", kParameters[arity], ") { return " #value "; }");
    EDGEFOLD_ELEMENTWISE(EDGEFOLD_CASE)
#undef EDGEFOLD_CASE
  }
  return "";
}

std::string StepsText(const Indexing& indexing) {
  const auto [outer, middle, inner] = indexing.steps;
  // The outermost loop needs no remainder, so it is written as the first.
  if (indexing.size() == indexing.extents[2])
    return Concat("Steps<1, 1, ", inner, ", 0, 0>");
  if (indexing.extents[0] == 1)
    return Concat("Steps<1, ", indexing.extents[2], ", ", middle, ", 0, ",
                  inner, ">");
  return Concat("Steps<", indexing.extents[1], ", ", indexing.extents[2], ", ",
                outer, ", ", middle, ", ", inner, ">");
}

// Where a kCopy writes, within a value of `size` elements.
std::string WindowText(const Instruction& copy, int64_t size) {
  const Indexing at(copy.extents, copy.out.steps);
  std::string text = Concat("Window<", copy.out.offset);
  for (int loop = 0; loop < 3; ++loop) {
    text += Concat(", ", at.extents[loop], ", ",
                   at.extents[loop] > 1 ? at.steps[loop] : size);
  }
  return text + ">";
}

int NumberIn(std::vector<int>& table, int entry) {
  const auto number = std::ranges::find(table, entry) - table.begin();
  if (number == std::ssize(table)) table.push_back(entry);
  return static_cast<int>(number);
}

class Writer {
 public:
  Writer(const Pass& pass, std::span<const ArraySpec> specs,
         const Dataflow& flow, const KernelLayout& kernel)
      : pass_(pass), specs_(specs), flow_(flow), kernel_(kernel) {}

  Source Write() {
    for (int i = 0; i < std::ssize(flow_.steps); ++i) {
      if (kernel_.times[i] != Time::kNever) WriteStep(i);
    }
    return {Concat("#include \"kernels/cuda/fold/generated/kernel.h\"\n\n"
                   "namespace edgefold::internal::cuda {\n\n",
                   FoldText(), KernelsText(), "\n}\n"),
            std::move(bindings_)};
  }

 private:
  std::string FoldText() {
    if (per_item_.empty()) per_item_.push_back(FinderOf(-1));
    std::string found;
    for (const int finder : per_item_)
      found += Concat("RowAt(call.finders[", finder, "], position), ");
    const std::string shared =
        kernel_.shared_elements == 0
            ? ""
            : Concat("    __shared__ Real buffers[", kBlock / flow_.lanes, "][",
                     kernel_.shared_elements,
                     "];\n    Real* const shared = buffers[team.number];\n");
    // clang-format off
    return Concat(
        "using Real = ", flow_.wide == kFloat64 ? "double" : "float", ";\n"
        "using Found = Ids<", per_item_.size(), ">;\n\n"
        "struct Fold : Math<Real> {\n"
        "  static constexpr int kSlots = ", kernel_.tiles * flow_.lanes, ";\n"
        "  static constexpr bool kSplitsRows = ", Flag(kernel_.splits_rows), ";\n"
        "  struct State {\n", state_, "  };\n"
        "  static_assert(sizeof(State) <= ", kernel_.state_bytes, ");\n"
        "  struct Item {\n    Found ids;\n", members_, "  };\n\n"
        "  __device__ __forceinline__ State Take(const Team& team, int32_t row, Range range, const Fold&) const {\n",
        shared,
        "    State state;\n", per_row_,
        "    ForEachItem<", kernel_.unroll, ">(team, range,\n"
        "        [&](int32_t position) { return Found{{", found, "}}; },\n"
        "        [&](const Found& ids) {\n      Item item;\n      item.ids = ids;\n", ahead_, "      return item;\n    },\n"
        "        [&](const Item& item, int32_t position, bool is_real) {\n"
        "      const Found& ids = item.ids;\n", in_turn_, "    });\n"
        "    return state;\n  }\n\n"
        "  __device__ __forceinline__ void Merge(State& state, const State& later) const {\n", merge_, "  }\n\n"
        "  __device__ __forceinline__ void Finish(const Team& team, int32_t row, int32_t degree, const State& state) const {\n", finish_, "  }\n\n"
        "  const FoldCall& call;\n};\n");
    // clang-format on
  }

  std::string KernelsText() const {
    const auto define = [&](std::string_view name,
                            const std::string& function) {
      return Concat("\nextern \"C\" __global__ void __launch_bounds__(kBlock, ",
                    kernel_.resident_blocks, ")\n", name,
                    "(const __grid_constant__ FoldCall call) { ", function,
                    "(call); }\n");
    };
    if (!kernel_.walks_rows)
      return define(kWalkName,
                    Concat("FoldItems<Fold, ", Flag(!state_.empty()), ">"));
    return define(kWalkName, "FoldRows<Fold>") +
           (kernel_.splits_rows ? define(kMergeName, "FoldHubs<Fold>") : "");
  }

  void WriteStep(int i) {
    const Step& step = flow_.steps[i];
    const Instruction& instruction = *step.instruction;
    if (step.code == Code::kSink) return WriteSink(i);
    std::string text;
    if (step.code == Code::kShare) {
      text = Concat("Share<", SpreadOf(i), ", ", StepsText(step.indexing),
                    ">(team, ", Operand(i), ", ", InBuffer(step.to), ")");
    } else if (step.code == Code::kReduceRuns) {
      text = Concat("ReduceRuns<", SpreadOf(i), ", ", IsMax(step), ", ",
                    instruction.extents[1], ">(team, ", Operand(i), ", ",
                    InBuffer(step.to), ")");
    } else if (step.code == Code::kWrite) {
      text = "if (is_real) " +
             WriteText(i, instruction.out.index,
                       ElementName(specs_[instruction.out.index].dtype),
                       RowOf(instruction.out.lookup), Operand(i));
    } else if (kernel_.times[i] == Time::kAhead) {
      members_ += Concat("    Pack<Real, ", kernel_.RegistersOf(flow_, i),
                         "> v", i, ";\n");
      ahead_ += Concat("      item.v", i, " = ", ValueText(i), ";\n");
      text = Concat("const auto& v", i, " = item.v", i);
    } else {
      text = Concat("const auto v", i, " = ", ValueText(i));
    }
    if (kernel_.times[i] == Time::kPerRow) {
      per_row_ += Concat("    ", text, ";\n");
    } else {
      in_turn_ += Concat("      ", text, ";\n");
    }
  }

  std::string ValueText(int i) {
    const Step& step = flow_.steps[i];
    const Instruction& instruction = *step.instruction;
    const auto [outer, middle, inner] = instruction.extents;
    const std::string spread = SpreadOf(i);
    switch (step.code) {
      case Code::kRead: {
        const Indexing& at = step.indexing;
        const bool is_packed =
            at.steps[2] == 1 &&
            IsPacked(i, step.from[0],
                     {at.extents[2], at.steps[0], at.steps[1]});
        return Concat("Read<", spread, ", ", StepsText(at), ", ",
                      Flag(is_packed), ">(team, ", MemoryText(step.from[0]),
                      ")");
      }
      case Code::kInsert:
        return Concat("Insert<", spread, ", ",
                      WindowText(instruction, step.size), ", ",
                      StepsText(step.indexing), ">(team, ",
                      MemoryText(step.from[0]), ", ",
                      step.values.empty() ? "Pack<Real, 1>{}"
                                          : Concat("v", step.values[0]),
                      ")");
      case Code::kMap: {
        std::string text =
            Concat("Map<", spread, ">(", FunctionText(step.function));
        for (const int value : step.values) text += Concat(", v", value);
        return text + ")";
      }
      case Code::kReduceAll: {
        // The terms are whole, so their size says how they are dealt out.
        const std::string terms =
            SpreadText(middle, flow_.RegistersOf(middle), false);
        return Concat("ReduceAll<", terms, ", ", IsMax(step), ">(team, ",
                      Expanded(step.values[0], middle, terms), ")");
      }
      case Code::kReduceMiddle:
        return Concat("ReduceMiddle<", spread, ", ", IsMax(step), ", ", middle,
                      ", ", inner, ">(team, ", MemoryText(step.from[0]), ")");
      case Code::kMultiply: {
        const bool is_outer = instruction.code == Instruction::Code::kOuter ||
                              instruction.code == Instruction::Code::kOuterSum;
        const std::string left = MemoryText(step.from[0]);
        const bool is_packed =
            IsPacked(i, step.from[1], {instruction.columns, 0, 0});
        return Concat("Multiply<", spread, ", Matrices<",
                      is_outer ? inner : middle, ", ",
                      is_outer ? middle : inner, ", ", instruction.columns,
                      ", ", Flag(is_outer), ">, ", Flag(instruction.absorbing),
                      ", ", Flag(is_packed), ">(team, ", left, ", ",
                      MemoryText(step.from[1]), ")");
      }
      case Code::kWon: {
        const std::string winners =
            Concat(ArrayText(step.from[0]), ", ", RowOf(step.from[0].lookup));
        return Concat("Won<Real, ", spread, ">(team, ", winners, ", ", IdOf(-1),
                      ")");
      }
      default: {
        const int number = NumberIn(
            bindings_.dropouts,
            static_cast<int>(&instruction - pass_.instructions.data()));
        per_row_ += Concat("    const Dropout dropout", i, " = call.dropouts[",
                           number, "].Seeded();\n");
        return Concat("DropoutFactors<Real, ", spread, ">(team, dropout", i,
                      ", ", IdOf(-1), ")");
      }
    }
  }

  void WriteSink(int i) {
    const Step& step = flow_.steps[i];
    const Instruction& sink = *step.instruction;
    const std::string_view element =
        ElementName(IsTotal(step) ? flow_.wide : specs_[sink.out.index].dtype);
    const auto finish = [&](int array, std::string_view type,
                            const std::string& values) {
      finish_ +=
          Concat("    ", WriteText(i, array, type, "row", values), ";\n");
    };
    if (step.values.empty()) {
      return finish(
          sink.out.index, element,
          Concat("Tabulate<", SpreadOf(i),
                 ">(team, [&](int) { return static_cast<Real>(degree); })"));
    }
    const std::string held = Concat("<Real, ", kernel_.RegistersOf(flow_, i));
    const bool is_max = sink.reducer == Reducer::kMax;
    const std::string type =
        sink.reducer == Reducer::kProd ? "Products" + held
        : is_max || sink.reducer == Reducer::kMin
            ? Concat("Extremes", held, ", ", Flag(is_max), ", ",
                     Flag(sink.winners >= 0))
            : Concat("Sums", held, ", ",
                     Flag(sink.reducer == Reducer::kMean && !IsTotal(step)));
    const std::string own = Concat("state.s", i);
    state_ += Concat("    ", type, "> s", i, ";\n");
    per_row_ += Concat("    ", own, ".Start(range.begin);\n");
    in_turn_ += Concat("      if (is_real) ", own, ".Take(", Operand(i),
                       ", position);\n");
    if (kernel_.splits_rows)
      merge_ += Concat("    ", own, ".Merge(later.s", i, ");\n");
    finish(sink.out.index, element, own + ".Result(degree)");
    if (sink.winners >= 0) {
      finish(sink.winners, "Element::kInt32",
             Concat(own, ".Winners(degree, call.finders[", FinderOf(-1), "])"));
    }
  }

  static std::string_view IsMax(const Step& step) {
    return Flag(step.instruction->reducer == Reducer::kMax);
  }

  std::string SpreadText(int64_t size, int64_t registers, bool is_tiled) const {
    return Concat("Spread<", size, ", ", flow_.lanes, ", ", flow_.PackOf(size),
                  ", ", registers, ", ", Flag(is_tiled), ">");
  }
  std::string SpreadOf(int i) const {
    return SpreadText(flow_.steps[i].size, kernel_.RegistersOf(flow_, i),
                      kernel_.IsTiled(flow_, i));
  }

  // The value, repeated if it has one element and `size` are wanted.
  std::string Expanded(int value, int64_t size,
                       const std::string& spread) const {
    if (flow_.steps[value].size == size) return Concat("v", value);
    return Concat("Map<", spread, ">([](Real x) { return x; }, v", value, ")");
  }
  std::string Operand(int i) const {
    return Expanded(flow_.steps[i].values[0], flow_.steps[i].size, SpreadOf(i));
  }

  int FinderOf(int lookup) { return NumberIn(bindings_.lookups, lookup); }
  std::string IdOf(int lookup) {
    return Concat("ids[", NumberIn(per_item_, FinderOf(lookup)), "]");
  }
  std::string RowOf(int lookup) {
    if (lookup < 0) return "0";
    if (kernel_.walks_rows && lookup == pass_.row_lookup) return "row";
    return IdOf(pass_.lookups[lookup] == Lookup{Axis::kEdge} ? -1 : lookup);
  }

  Bindings::BoundArray& Bind(int array, bool is_written, bool is_uniform) {
    auto& arrays = bindings_.arrays;
    const auto known =
        std::ranges::find(arrays, array, &Bindings::BoundArray::array);
    if (known != arrays.end()) return *known;
    return arrays.emplace_back(array, is_written, is_uniform, 1);
  }
  std::string ArrayText(const Bindings::BoundArray& bound) const {
    return Concat("call.arrays[", &bound - bindings_.arrays.data(), "]");
  }
  std::string ArrayText(const Memory& memory) {
    return ArrayText(Bind(memory.index, false, memory.lookup < 0));
  }

  // Whether step i may load whole packs, given `distances` between them.
  bool IsPacked(int i, const Memory& memory, PerLoop distances) {
    const int pack = flow_.PackOf(flow_.steps[i].size);
    const auto is_aligned = [pack](int64_t distance) {
      return distance % pack == 0;
    };
    if (pack == 1 || memory.kind != Memory::Kind::kArray ||
        !is_aligned(memory.offset) ||
        !is_aligned(NumElements(specs_[memory.index].features)) ||
        !std::ranges::all_of(distances, is_aligned)) {
      return false;
    }
    Bind(memory.index, false, memory.lookup < 0).pack = pack;
    return true;
  }

  std::string InBuffer(const Memory& memory) const {
    return Concat("shared + ",
                  kernel_.buffer_offsets[memory.index] + memory.offset);
  }

  std::string MemoryText(const Memory& memory) {
    if (memory.kind == Memory::Kind::kBuffer)
      return Concat("InShared<Real>{", InBuffer(memory), "}");
    if (memory.kind == Memory::Kind::kConstant) {
      const std::optional<std::string> literal =
          Literal(pass_.constants[memory.index]);
      return Concat(
          "Number<Real>{is(",
          literal ? *literal
                  : Concat("call.constants[",
                           NumberIn(bindings_.constants, memory.index), "]"),
          ")}");
    }
    const std::string array = ArrayText(memory);
    return Concat("InArray<Real, ", ElementName(specs_[memory.index].dtype),
                  ">(", array, ", ", RowOf(memory.lookup), ", ", memory.offset,
                  ")");
  }

  std::string WriteText(int i, int array, std::string_view element,
                        const std::string& row, const std::string& values) {
    const Step& step = flow_.steps[i];
    Bindings::BoundArray& bound =
        Bind(array, true, step.instruction->out.lookup < 0);
    bound.pack = flow_.PackOf(step.size);
    return Concat("Write<", SpreadOf(i), ", ", element, ">(team, ",
                  ArrayText(bound), ", ", row, ", ", values, ")");
  }

  const Pass& pass_;
  std::span<const ArraySpec> specs_;
  const Dataflow& flow_;
  const KernelLayout& kernel_;
  Bindings bindings_;
  std::vector<int> per_item_;  // The finders whose rows each item looks up.
  // The parts of the Fold.
  std::string state_;
  std::string members_;
  std::string per_row_;
  std::string ahead_;
  std::string in_turn_;
  std::string merge_;
  std::string finish_;
};

}  // namespace

std::optional<std::string> Literal(double constant) {
  // These are what derivatives and small powers bring.
  for (const double usual : {0.0, 0.5, 1.0, 2.0, -0.5, -1.0}) {
    if (constant == usual && std::signbit(constant) == std::signbit(usual))
      return RealString(usual);
  }
  return std::nullopt;
}

std::optional<Source> WriteSource(const Pass& pass,
                                  std::span<const ArraySpec> specs,
                                  const Dataflow& flow,
                                  const KernelLayout& kernel) {
  Source source = Writer(pass, specs, flow, kernel).Write();
  const Bindings& bound = source.bindings;
  if (bound.arrays.size() > FoldCall::kMostArrays ||
      bound.lookups.size() > FoldCall::kMostFinders ||
      bound.constants.size() > FoldCall::kMostConstants ||
      bound.dropouts.size() > FoldCall::kMostDropouts) {
    return std::nullopt;
  }
  return source;
}

}  // namespace edgefold::internal::cuda
