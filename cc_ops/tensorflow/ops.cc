// Registers the kernels with TensorFlow. It is one file because TensorFlow's headers take far
// longer to compile than the code does.
#include <string>

#include "cc_ops/batch/batch.h"
#include "cc_ops/cuda/kernels.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/shape_inference.h"
#include "tensorflow/core/util/work_sharder.h"

#if W2B_CUDA
#include "xla/stream_executor/stream.h"
#endif

namespace w2b {
namespace {

namespace tf = ::tensorflow;
using tf::shape_inference::DimensionHandle;
using tf::shape_inference::InferenceContext;
using tf::shape_inference::ShapeHandle;

// Every op takes its clouds as pairs of inputs: [batch, points, 3], then [batch] lengths.
absl::Status InferClouds(InferenceContext* c, int clouds, DimensionHandle* batch,
                         bool any_width = false) {
  *batch = c->UnknownDim();
  for (int input = 0; input < 2 * clouds; input += 2) {
    ShapeHandle points, lengths;
    DimensionHandle axes;
    TF_RETURN_IF_ERROR(c->WithRank(c->input(input), 3, &points));
    if (!any_width) TF_RETURN_IF_ERROR(c->WithValue(c->Dim(points, 2), 3, &axes));
    TF_RETURN_IF_ERROR(c->WithRank(c->input(input + 1), 1, &lengths));
    TF_RETURN_IF_ERROR(c->Merge(*batch, c->Dim(points, 0), batch));
    TF_RETURN_IF_ERROR(c->Merge(*batch, c->Dim(lengths, 0), batch));
  }
  return absl::OkStatus();
}

REGISTER_OP("W2b>FarthestPointSample")
    .Input("points: float")
    .Input("lengths: int32")
    .Attr("count: int >= 0")
    .Output("indices: int32")
    .SetShapeFn([](InferenceContext* c) {
      DimensionHandle batch;
      int count;
      TF_RETURN_IF_ERROR(InferClouds(c, 1, &batch));
      TF_RETURN_IF_ERROR(c->GetAttr("count", &count));
      c->set_output(0, c->Matrix(batch, count));
      return absl::OkStatus();
    });

REGISTER_OP("W2b>Knn")
    .Input("queries: float")
    .Input("query_lengths: int32")
    .Input("points: float")
    .Input("lengths: int32")
    .Attr("k: int >= 0")
    .Output("indices: int32")
    .SetShapeFn([](InferenceContext* c) {
      DimensionHandle batch;
      int k;
      TF_RETURN_IF_ERROR(InferClouds(c, 2, &batch));
      TF_RETURN_IF_ERROR(c->GetAttr("k", &k));
      c->set_output(0, c->MakeShape({batch, c->Dim(c->input(0), 1), k}));
      return absl::OkStatus();
    });

REGISTER_OP("W2b>Group")
    .Input("points: float")
    .Input("lengths: int32")
    .Attr("count: int >= 0")
    .Attr("k: int >= 0")
    .Output("patches: float")
    .Output("centres: float")
    .SetShapeFn([](InferenceContext* c) {
      DimensionHandle batch;
      int count, k;
      TF_RETURN_IF_ERROR(InferClouds(c, 1, &batch, /*any_width=*/true));
      TF_RETURN_IF_ERROR(c->GetAttr("count", &count));
      TF_RETURN_IF_ERROR(c->GetAttr("k", &k));
      c->set_output(0, c->MakeShape({batch, count, k, c->Dim(c->input(0), 2)}));
      c->set_output(1, c->MakeShape({batch, count, 3}));
      return absl::OkStatus();
    });

REGISTER_OP("W2b>Chamfer")
    .Input("a: float")
    .Input("a_lengths: int32")
    .Input("b: float")
    .Input("b_lengths: int32")
    .Output("distance: float")
    .Output("nearest_in_b: int32")
    .Output("nearest_in_a: int32")
    .SetShapeFn([](InferenceContext* c) {
      DimensionHandle batch;
      TF_RETURN_IF_ERROR(InferClouds(c, 2, &batch));
      c->set_output(0, c->Vector(batch));
      c->set_output(1, c->Matrix(batch, c->Dim(c->input(0), 1)));
      c->set_output(2, c->Matrix(batch, c->Dim(c->input(2), 1)));
      return absl::OkStatus();
    });

REGISTER_OP("W2b>ChamferGradient")
    .Input("a: float")
    .Input("a_lengths: int32")
    .Input("b: float")
    .Input("b_lengths: int32")
    .Input("nearest_in_b: int32")
    .Input("nearest_in_a: int32")
    .Input("upstream: float")
    .Output("a_gradient: float")
    .Output("b_gradient: float")
    .SetShapeFn([](InferenceContext* c) {
      DimensionHandle batch;
      TF_RETURN_IF_ERROR(InferClouds(c, 2, &batch));
      c->set_output(0, c->input(0));
      c->set_output(1, c->input(2));
      return absl::OkStatus();
    });

absl::Status StatusOf(const std::string& fault) {
  return fault.empty() ? absl::OkStatus() : absl::InvalidArgumentError(fault);
}

// One call of an op: its checked inputs, its outputs, and where it runs.
template <bool kOnGpu>
class Call {
 public:
  explicit Call(tf::OpKernelContext* context) : context_(context) {}

  absl::Status Read(int input, const char* name, Clouds* clouds, bool any_width = false) {
    const tf::Tensor &points = context_->input(input), &lengths = context_->input(input + 1);
    if (points.dims() != 3 || (any_width ? points.dim_size(2) < 3 : points.dim_size(2) != 3)) {
      return StatusOf(std::string(name) + " must have shape [batch, points, 3], not " +
                      points.shape().DebugString());
    }
    const int64_t batch = context_->input(0).dim_size(0);
    if (points.dim_size(0) != batch || lengths.dims() != 1 || lengths.dim_size(0) != batch) {
      return StatusOf(std::string(name) + " and its lengths must have a batch of " +
                      std::to_string(batch) + ", not shapes " + points.shape().DebugString() +
                      " and " + lengths.shape().DebugString());
    }
    *clouds = {name,  points.flat<float>().data(), lengths.flat<int32_t>().data(),
               batch, points.dim_size(1),          points.dim_size(2)};
    if constexpr (kOnGpu) {  // The CPU's kernels check each cloud as they reach it.
      int32_t* flag;
      TF_RETURN_IF_ERROR(Scratch(1, &flag));
      return StatusOf(cuda::FindFault(where(), *clouds, flag));
    }
    return absl::OkStatus();
  }

  template <typename T>
  absl::Status Read(int input, const tf::TensorShape& shape, const T** data) {
    const tf::Tensor& tensor = context_->input(input);
    *data = tensor.flat<T>().data();
    if (tensor.shape() == shape) return absl::OkStatus();
    return StatusOf("input " + std::to_string(input) + " must have shape " + shape.DebugString());
  }

  template <typename T>
  absl::Status Output(int output, std::initializer_list<int64_t> sizes, T** data) {
    tf::TensorShape shape;
    tf::Tensor* tensor;
    TF_RETURN_IF_ERROR(tf::TensorShape::BuildTensorShape(sizes, &shape));
    TF_RETURN_IF_ERROR(context_->allocate_output(output, shape, &tensor));
    *data = tensor->flat<T>().data();
    return absl::OkStatus();
  }

  // Valid until the next request for scratch.
  absl::Status Scratch(int64_t size, int32_t** data) {
    TF_RETURN_IF_ERROR(context_->allocate_temp(tf::DT_INT32, {size}, &scratch_));
    *data = scratch_.flat<int32_t>().data();
    return absl::OkStatus();
  }

  // The first argument of every kernel: a CUDA stream, or TensorFlow's own threads.
  auto where() const {
    if constexpr (kOnGpu) {
#if W2B_CUDA
      return context_->op_device_context()->stream()->platform_specific_handle().stream;
#endif
    } else {
      const auto* pool = context_->device()->tensorflow_cpu_worker_threads();
      return batch::Runner{[pool](int64_t count, int64_t cycles, const batch::Work& work) {
        tf::Shard(pool->num_threads, pool->workers, count, cycles, [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) work(i);
        });
      }};
    }
  }

 private:
  tf::OpKernelContext* context_;
  tf::Tensor scratch_;
};

// The sizes that some of the ops have as attributes.
struct Sizes {
  int count = 0, k = 0;
};

template <bool kOnGpu>
absl::Status RunFarthestPointSample(Call<kOnGpu>& call, Sizes sizes) {
  Clouds points;
  int32_t* indices;
  TF_RETURN_IF_ERROR(call.Read(0, "points", &points));
  TF_RETURN_IF_ERROR(call.Output(0, {points.batch, sizes.count}, &indices));
  if constexpr (kOnGpu) {
    int32_t* gaps;
    TF_RETURN_IF_ERROR(call.Scratch(cuda::FpsScratchSize(points), &gaps));
    return StatusOf(cuda::FarthestPointSample(call.where(), points, sizes.count, gaps, indices));
  } else {
    return StatusOf(batch::FarthestPointSample(call.where(), points, sizes.count, indices));
  }
}

// These differ between the devices only in their first argument.
using batch::Chamfer, batch::ChamferGradient, batch::Knn;
using cuda::Chamfer, cuda::ChamferGradient, cuda::Knn;

template <bool kOnGpu>
absl::Status RunKnn(Call<kOnGpu>& call, Sizes sizes) {
  Clouds queries, points;
  int32_t* indices;
  TF_RETURN_IF_ERROR(call.Read(0, "queries", &queries));
  TF_RETURN_IF_ERROR(call.Read(2, "points", &points));
  TF_RETURN_IF_ERROR(call.Output(0, {queries.batch, queries.capacity, sizes.k}, &indices));
  return StatusOf(Knn(call.where(), queries, points, sizes.k, indices));
}

absl::Status RunGroup(Call<false>& call, Sizes sizes) {
  Clouds points;
  float *patches, *centres;
  TF_RETURN_IF_ERROR(call.Read(0, "points", &points, /*any_width=*/true));
  TF_RETURN_IF_ERROR(call.Output(0, {points.batch, sizes.count, sizes.k, points.width}, &patches));
  TF_RETURN_IF_ERROR(call.Output(1, {points.batch, sizes.count, 3}, &centres));
  return StatusOf(batch::Group(call.where(), points, sizes.count, sizes.k, patches, centres));
}

template <bool kOnGpu>
absl::Status RunChamfer(Call<kOnGpu>& call, Sizes) {
  Clouds a, b;
  float* distances;
  int32_t *in_b, *in_a;
  TF_RETURN_IF_ERROR(call.Read(0, "a", &a));
  TF_RETURN_IF_ERROR(call.Read(2, "b", &b));
  TF_RETURN_IF_ERROR(call.Output(0, {a.batch}, &distances));
  TF_RETURN_IF_ERROR(call.Output(1, {a.batch, a.capacity}, &in_b));
  TF_RETURN_IF_ERROR(call.Output(2, {b.batch, b.capacity}, &in_a));
  return StatusOf(Chamfer(call.where(), a, b, distances, in_b, in_a));
}

template <bool kOnGpu>
absl::Status RunChamferGradient(Call<kOnGpu>& call, Sizes) {
  Clouds a, b;
  const int32_t *in_b, *in_a;
  const float* upstream;
  float *for_a, *for_b;
  TF_RETURN_IF_ERROR(call.Read(0, "a", &a));
  TF_RETURN_IF_ERROR(call.Read(2, "b", &b));
  TF_RETURN_IF_ERROR(call.Read(4, {a.batch, a.capacity}, &in_b));
  TF_RETURN_IF_ERROR(call.Read(5, {b.batch, b.capacity}, &in_a));
  TF_RETURN_IF_ERROR(call.Read(6, {a.batch}, &upstream));
  TF_RETURN_IF_ERROR(call.Output(0, {a.batch, a.capacity, 3}, &for_a));
  TF_RETURN_IF_ERROR(call.Output(1, {b.batch, b.capacity, 3}, &for_b));
  return StatusOf(ChamferGradient(call.where(), a, b, in_b, in_a, upstream, for_a, for_b));
}

template <bool kOnGpu, absl::Status (*kRun)(Call<kOnGpu>&, Sizes)>
class Kernel : public tf::OpKernel {
 public:
  explicit Kernel(tf::OpKernelConstruction* context) : OpKernel(context) {
    if (context->HasAttr("count"))
      OP_REQUIRES_OK(context, context->GetAttr("count", &sizes_.count));
    if (context->HasAttr("k")) OP_REQUIRES_OK(context, context->GetAttr("k", &sizes_.k));
  }

  void Compute(tf::OpKernelContext* context) override {
    Call<kOnGpu> call(context);
    OP_REQUIRES_OK(context, kRun(call, sizes_));
  }

 private:
  Sizes sizes_;
};

#define W2B_REGISTER(Op, device, on_gpu) \
  REGISTER_KERNEL_BUILDER(Name("W2b>" #Op).Device(device), Kernel<on_gpu, Run##Op>)

W2B_REGISTER(FarthestPointSample, tf::DEVICE_CPU, false);
W2B_REGISTER(Knn, tf::DEVICE_CPU, false);
W2B_REGISTER(Group, tf::DEVICE_CPU, false);
W2B_REGISTER(Chamfer, tf::DEVICE_CPU, false);
W2B_REGISTER(ChamferGradient, tf::DEVICE_CPU, false);

#if W2B_CUDA
W2B_REGISTER(FarthestPointSample, tf::DEVICE_GPU, true);
W2B_REGISTER(Knn, tf::DEVICE_GPU, true);
W2B_REGISTER(Chamfer, tf::DEVICE_GPU, true);
W2B_REGISTER(ChamferGradient, tf::DEVICE_GPU, true);
#endif

}  // namespace
}  // namespace w2b
