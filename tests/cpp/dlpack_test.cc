// Tensors that cross by DLPack: their layouts, flags and ownership.

#include <dlpack/dlpack.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cstdint>
#include <stdexcept>
#include <thread>
#include <type_traits>
#include <vector>

#include "kernels/cpu/contiguous.h"
#include "kernels/reduce.h"
#include "tests/cpp/dense.h"

namespace edgefold::test {
namespace {

using internal::cpu::CopiedBytes;
using std::invalid_argument;

// Another library's 2 x 3 tensor, which counts the calls to its deleter.
template <class Managed>
struct Producer {
  Producer() {
    tensor.data = values.data();
    tensor.device = {kDLCPU, 0};
    tensor.ndim = 2;
    tensor.dtype = {kDLFloat, 64, 1};
    tensor.shape = shape.data();
    managed.manager_ctx = &deletions;
    managed.deleter = [](Managed* self) {
      ++*static_cast<std::atomic<int>*>(self->manager_ctx);
    };
    if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>) {
      managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    }
  }

  Values values = {1, 2, 3, 4, 5, 6};
  Shape shape = {2, 3};
  std::atomic<int> deletions = 0;
  // The constructor sets the device.
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization)
  Managed managed{};
  DLTensor& tensor = managed.dl_tensor;
};
using Versioned = Producer<DLManagedTensorVersioned>;

// The graph on which a sum swaps the two rows.
Graph Swap() { return Graph::FromEdges(Ids{0, 1}, Ids{1, 0}, 2, 2); }

Values Swapped(const TensorView& data) {
  return ToDense(CopyReduce(Reducer::kSum, Swap(), {Target::kSrc, data}))
      .values;
}

void SwapInto(const TensorView& out, const TensorView& data) {
  CopyReduceInto(out, Reducer::kSum, Swap(), {Target::kSrc, data});
}

TEST(DLTensorTest, NullStridesAreRowMajorAndNothingIsCopied) {
  const Versioned in;
  const Versioned out;
  const TensorView view = in.tensor;
  EXPECT_EQ(view.data<double>(), in.values.data());
  EXPECT_EQ(view.strides(), (Shape{3, 1}));
  const int64_t before = CopiedBytes();
  SwapInto(out.tensor, in.tensor);
  EXPECT_EQ(out.values, (Values{4, 5, 6, 1, 2, 3}));
  EXPECT_EQ(CopiedBytes(), before);
}

TEST(DLTensorTest, ByteOffsetAndGapsBetweenRows) {
  Versioned in;
  Shape strides = {3, 1};
  in.shape[1] = 2;
  in.tensor.strides = strides.data();
  in.tensor.byte_offset = sizeof(double);
  EXPECT_EQ(TensorView(in.tensor).data<double>(), &in.values[1]);
  const int64_t before = CopiedBytes();
  EXPECT_EQ(Swapped(in.tensor), (Values{5, 6, 2, 3}));
  EXPECT_EQ(CopiedBytes(), before);
}

TEST(DLTensorTest, ColumnMajorGoesThroughACopy) {
  Versioned in;
  Shape strides = {1, 2};
  in.tensor.strides = strides.data();
  const int64_t before = CopiedBytes();
  EXPECT_EQ(Swapped(in.tensor), (Values{2, 4, 6, 1, 3, 5}));
  EXPECT_GT(CopiedBytes(), before);
}

TEST(DLTensorTest, MisalignedElementsAreRead) {
  Versioned in;
  const auto* bytes = reinterpret_cast<const uint8_t*>(in.values.data());
  std::vector<uint8_t> shifted = {0};
  shifted.insert(shifted.end(), bytes, bytes + 6 * sizeof(double));
  in.tensor.data = shifted.data();
  in.tensor.byte_offset = 1;
  EXPECT_EQ(Swapped(in.tensor), (Values{4, 5, 6, 1, 2, 3}));
}

TEST(DLTensorTest, StrideOfASizeOneAxisIsIgnored) {
  for (const int64_t stride : {0, -7, 999}) {
    Versioned in;
    Shape shape = {2, 1, 3, 1};
    Shape strides = {3, stride, 1, stride};
    in.tensor.ndim = 4;
    in.tensor.shape = shape.data();
    in.tensor.strides = strides.data();
    EXPECT_TRUE(TensorView(in.tensor).IsContiguous());
    const int64_t before = CopiedBytes();
    EXPECT_EQ(Swapped(in.tensor), (Values{4, 5, 6, 1, 2, 3}));
    EXPECT_EQ(CopiedBytes(), before);
  }
}

TEST(DLTensorTest, DataMayBeNullOnlyWhenEmpty) {
  Versioned in;
  in.tensor.data = nullptr;
  EXPECT_THROW(Swapped(in.tensor), invalid_argument);
  in.shape[1] = 0;
  EXPECT_EQ(
      CopyReduce(Reducer::kMax, Swap(), {Target::kSrc, in.tensor}).shape(),
      (Shape{2, 0}));
}

TEST(DLTensorTest, ReadOnlyTensorsAreInputsOnly) {
  Versioned flagged;
  const Versioned plain;
  flagged.managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  EXPECT_THROW(SwapInto(flagged.managed, plain.managed), invalid_argument);
  EXPECT_EQ(flagged.values, plain.values);
  const int64_t before = CopiedBytes();
  SwapInto(plain.managed, flagged.managed);
  EXPECT_EQ(plain.values, (Values{4, 5, 6, 1, 2, 3}));
  EXPECT_EQ(CopiedBytes(), before);
}

// A copy belongs to its consumer alone.
TEST(DLTensorTest, CopiedTensorsAreWritable) {
  Versioned copy;
  const Versioned plain;
  copy.managed.flags = DLPACK_FLAG_BITMASK_IS_COPIED;
  SwapInto(copy.managed, plain.managed);
  EXPECT_EQ(copy.values, (Values{4, 5, 6, 1, 2, 3}));
}

TEST(DLTensorTest, OtherDevicesAreRefused) {
  Versioned gpu;
  const Versioned cpu;
  gpu.tensor.device = {kDLCUDA, 0};
  EXPECT_THROW(SwapInto(cpu.tensor, gpu.tensor), invalid_argument);
  EXPECT_THROW(SwapInto(gpu.tensor, cpu.tensor), invalid_argument);
  Ids ids = {0, 1};
  gpu.tensor.data = ids.data();
  gpu.tensor.ndim = 1;
  gpu.tensor.dtype = {kDLInt, 64, 1};
  EXPECT_THROW(Graph::FromEdges(gpu.tensor, ids, 2, 2), invalid_argument);
  EXPECT_THROW(
      CopyReduce(Reducer::kSum, Swap(), {Target::kSrc, cpu.tensor, gpu.tensor}),
      invalid_argument);
}

template <class Managed>
class OwnershipTest : public testing::Test {
 protected:
  static Managed* Export(const Array& array) {
    if constexpr (std::is_same_v<Managed, DLManagedTensor>) {
      return array.ToLegacyDLPack();
    } else {
      return array.ToDLPack();
    }
  }
};
using Kinds = testing::Types<DLManagedTensor, DLManagedTensorVersioned>;
TYPED_TEST_SUITE(OwnershipTest, Kinds);

TYPED_TEST(OwnershipTest, TheLastCopyRunsTheDeleter) {
  Producer<TypeParam> producer;
  std::vector<Array> copies(2, Array::FromDLPack(&producer.managed));
  EXPECT_EQ(copies[0].data<double>(), producer.values.data());
  copies.pop_back();
  EXPECT_EQ(producer.deletions, 0);
  copies.pop_back();
  EXPECT_EQ(producer.deletions, 1);
}

TYPED_TEST(OwnershipTest, AFailedImportRunsTheDeleter) {
  using Spoil = void (*)(DLTensor&);
  for (const Spoil spoil :
       std::vector<Spoil>{[](DLTensor& tensor) { tensor.dtype.lanes = 4; },
                          [](DLTensor& tensor) { tensor.ndim = -1; },
                          [](DLTensor& tensor) { tensor.shape[0] = -2; },
                          [](DLTensor& tensor) { tensor.shape = nullptr; },
                          [](DLTensor& tensor) { tensor.data = nullptr; }}) {
    Producer<TypeParam> producer;
    spoil(producer.tensor);
    EXPECT_THROW(Array::FromDLPack(&producer.managed), invalid_argument);
    EXPECT_EQ(producer.deletions, 1);
  }
}

TYPED_TEST(OwnershipTest, TheDeleterMayBeNullButNotTheTensor) {
  Producer<TypeParam> producer;
  producer.managed.deleter = nullptr;
  EXPECT_EQ(Array::FromDLPack(&producer.managed).shape(), producer.shape);
  EXPECT_THROW(Array::FromDLPack(static_cast<TypeParam*>(nullptr)),
               invalid_argument);
}

TYPED_TEST(OwnershipTest, AnExportOutlivesItsArray) {
  Producer<TypeParam> producer;
  Shape strides = {1, 2};
  producer.tensor.strides = strides.data();
  TypeParam* exported = this->Export(Array::FromDLPack(&producer.managed));
  const TensorView view = exported->dl_tensor;
  EXPECT_EQ(view.data<double>(), producer.values.data());
  EXPECT_EQ(view.dtype(), kFloat64);
  EXPECT_EQ(view.shape(), producer.shape);
  EXPECT_EQ(view.strides(), strides);
  EXPECT_EQ(producer.deletions, 0);
  exported->deleter(exported);
  EXPECT_EQ(producer.deletions, 1);
}

TYPED_TEST(OwnershipTest, OtherThreadsMayRunTheDeleters) {
  Producer<TypeParam> producer;
  std::vector<TypeParam*> exports(8);
  {
    const Array array = Array::FromDLPack(&producer.managed);
    for (TypeParam*& exported : exports) exported = this->Export(array);
  }
  EXPECT_EQ(producer.deletions, 0);
  std::vector<std::jthread> threads;
  threads.reserve(exports.size());
  for (TypeParam* exported : exports) {
    threads.emplace_back(exported->deleter, exported);
  }
  threads.clear();
  EXPECT_EQ(producer.deletions, 1);
}

TEST(ArrayTest, AnUnknownMajorVersionIsDeletedAndRefused) {
  Versioned producer;
  ++producer.managed.version.major;
  EXPECT_THROW(Array::FromDLPack(&producer.managed), invalid_argument);
  EXPECT_EQ(producer.deletions, 1);
}

TEST(ArrayTest, ReadOnlySurvivesARoundTrip) {
  Versioned producer;
  producer.managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  {
    const Array array = Array::FromDLPack(&producer.managed);
    EXPECT_TRUE(Array::FromDLPack(array.ToDLPack()).read_only());
    EXPECT_THROW(array.ToLegacyDLPack(), invalid_argument);
  }
  EXPECT_EQ(producer.deletions, 1);
}

TEST(ArrayTest, AllocationsAreAligned) {
  const auto misalignment = [](const Array& array) {
    return reinterpret_cast<uintptr_t>(array.data()) % 64;
  };
  for (const DType dtype : kFeatureTypes) {
    for (const int64_t width : {1, 3, 1000, 1 << 19}) {
      const Array data = ToArray(Full({2, width}, 1), dtype);
      EXPECT_EQ(misalignment(data), 0U);
      EXPECT_EQ(
          misalignment(CopyReduce(Reducer::kSum, Swap(), {Target::kSrc, data})),
          0U);
    }
  }
  EXPECT_EQ(misalignment(Swap().InDegrees()), 0U);
}

}  // namespace
}  // namespace edgefold::test
