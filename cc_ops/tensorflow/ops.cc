// Registers the kernels with TensorFlow: shapes, input checks and threading. It is one file because
// TensorFlow's headers take far longer to compile than the code does.
#include <algorithm>
#include <atomic>
#include <functional>
#include <string>

#include "cc_ops/chamfer/chamfer.h"
#include "cc_ops/fps/fps.h"
#include "cc_ops/knn/knn.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/shape_inference.h"
#include "tensorflow/core/util/work_sharder.h"

namespace w2b {
namespace {

namespace tf = ::tensorflow;
using tf::shape_inference::DimensionHandle;
using tf::shape_inference::InferenceContext;
using tf::shape_inference::ShapeHandle;

// Every op takes its clouds as pairs of inputs: [batch, points, 3], then [batch] lengths.
absl::Status InferClouds(InferenceContext* c, int clouds, DimensionHandle* batch) {
  *batch = c->UnknownDim();
  for (int input = 0; input < 2 * clouds; input += 2) {
    ShapeHandle points, lengths;
    DimensionHandle axes;
    TF_RETURN_IF_ERROR(c->WithRank(c->input(input), 3, &points));
    TF_RETURN_IF_ERROR(c->WithValue(c->Dim(points, 2), 3, &axes));
    TF_RETURN_IF_ERROR(c->WithRank(c->input(input + 1), 1, &lengths));
    TF_RETURN_IF_ERROR(c->Merge(*batch, c->Dim(points, 0), batch));
    TF_RETURN_IF_ERROR(c->Merge(*batch, c->Dim(lengths, 0), batch));
  }
  return absl::OkStatus();
}

absl::Status ReadClouds(tf::OpKernelContext* context, int input, const std::string& name,
                        Clouds* clouds) {
  const tf::Tensor& points = context->input(input);
  const tf::Tensor& lengths = context->input(input + 1);
  if (points.dims() != 3 || points.dim_size(2) != 3) {
    return absl::InvalidArgumentError(name + " must have shape [batch, points, 3], not " +
                                      points.shape().DebugString());
  }
  const int64_t batch = context->input(0).dim_size(0);
  if (points.dim_size(0) != batch || lengths.dims() != 1 || lengths.dim_size(0) != batch) {
    return absl::InvalidArgumentError(name + " and its lengths must have a batch of " +
                                      std::to_string(batch) + ", not shapes " +
                                      points.shape().DebugString() + " and " +
                                      lengths.shape().DebugString());
  }
  *clouds = {points.flat<float>().data(), lengths.flat<int32_t>().data(), batch,
             points.dim_size(1)};
  const std::string fault = FindFault(*clouds, name);
  return fault.empty() ? absl::OkStatus() : absl::InvalidArgumentError(fault);
}

template <typename T>
absl::Status Allocate(tf::OpKernelContext* context, int output,
                      std::initializer_list<int64_t> sizes, T** data) {
  tf::TensorShape shape;
  TF_RETURN_IF_ERROR(tf::TensorShape::BuildTensorShape(sizes, &shape));
  tf::Tensor* tensor;
  TF_RETURN_IF_ERROR(context->allocate_output(output, shape, &tensor));
  *data = tensor->flat<T>().data();
  return absl::OkStatus();
}

// `pairs` is the number of distances a cloud needs: about one cycle each.
void ForEachCloud(tf::OpKernelContext* context, int64_t batch, int64_t pairs,
                  const std::function<void(int64_t)>& work) {
  const auto* pool = context->device()->tensorflow_cpu_worker_threads();
  tf::Shard(pool->num_threads, pool->workers, batch, pairs, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) work(i);
  });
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

class FarthestPointSampleOp : public tf::OpKernel {
 public:
  explicit FarthestPointSampleOp(tf::OpKernelConstruction* context) : OpKernel(context) {
    OP_REQUIRES_OK(context, context->GetAttr("count", &count_));
  }

  void Compute(tf::OpKernelContext* context) override {
    Clouds points;
    int32_t* indices;
    OP_REQUIRES_OK(context, ReadClouds(context, 0, "points", &points));
    OP_REQUIRES_OK(context, Allocate(context, 0, {points.batch, count_}, &indices));
    ForEachCloud(context, points.batch, points.capacity * count_, [&](int64_t i) {
      FarthestPointSample(points[i], count_, indices + i * count_);
    });
  }

 private:
  int count_;
};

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

class KnnOp : public tf::OpKernel {
 public:
  explicit KnnOp(tf::OpKernelConstruction* context) : OpKernel(context) {
    OP_REQUIRES_OK(context, context->GetAttr("k", &k_));
  }

  void Compute(tf::OpKernelContext* context) override {
    Clouds queries, points;
    int32_t* indices;
    OP_REQUIRES_OK(context, ReadClouds(context, 0, "queries", &queries));
    OP_REQUIRES_OK(context, ReadClouds(context, 2, "points", &points));
    OP_REQUIRES_OK(context, Allocate(context, 0, {queries.batch, queries.capacity, k_}, &indices));
    const int64_t stride = queries.capacity * k_;
    ForEachCloud(context, points.batch, queries.capacity * points.capacity, [&](int64_t i) {
      int32_t* rows = indices + i * stride;
      Knn(queries[i], points[i], k_, rows);
      std::fill(rows + int64_t{queries[i].size} * k_, rows + stride, kMissing);
    });
  }

 private:
  int k_;
};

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

class ChamferOp : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* context) override {
    Clouds a, b;
    float* distance;
    int32_t *in_b, *in_a;
    OP_REQUIRES_OK(context, ReadClouds(context, 0, "a", &a));
    OP_REQUIRES_OK(context, ReadClouds(context, 2, "b", &b));
    OP_REQUIRES_OK(context, Allocate(context, 0, {a.batch}, &distance));
    OP_REQUIRES_OK(context, Allocate(context, 1, {a.batch, a.capacity}, &in_b));
    OP_REQUIRES_OK(context, Allocate(context, 2, {b.batch, b.capacity}, &in_a));
    ForEachCloud(context, a.batch, 2 * a.capacity * b.capacity, [&](int64_t i) {
      int32_t *row_in_b = in_b + i * a.capacity, *row_in_a = in_a + i * b.capacity;
      distance[i] = Chamfer(a[i], b[i], row_in_b, row_in_a);
      std::fill(row_in_b + a[i].size, row_in_b + a.capacity, kMissing);
      std::fill(row_in_a + b[i].size, row_in_a + b.capacity, kMissing);
    });
  }
};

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

class ChamferGradientOp : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* context) override {
    Clouds a, b;
    OP_REQUIRES_OK(context, ReadClouds(context, 0, "a", &a));
    OP_REQUIRES_OK(context, ReadClouds(context, 2, "b", &b));
    OP_REQUIRES(context,
                context->input(4).shape() == tf::TensorShape({a.batch, a.capacity}) &&
                    context->input(5).shape() == tf::TensorShape({b.batch, b.capacity}) &&
                    context->input(6).shape() == tf::TensorShape({a.batch}),
                absl::InvalidArgumentError("indices and upstream must match Chamfer's outputs"));
    const int32_t* in_b = context->input(4).flat<int32_t>().data();
    const int32_t* in_a = context->input(5).flat<int32_t>().data();
    const float* upstream = context->input(6).flat<float>().data();
    float *a_gradient, *b_gradient;
    OP_REQUIRES_OK(context, Allocate(context, 0, {a.batch, a.capacity, 3}, &a_gradient));
    OP_REQUIRES_OK(context, Allocate(context, 1, {b.batch, b.capacity, 3}, &b_gradient));
    std::atomic<bool> sound = true;
    ForEachCloud(context, a.batch, 10 * (a.capacity + b.capacity), [&](int64_t i) {
      float *a_rows = a_gradient + i * a.capacity * 3, *b_rows = b_gradient + i * b.capacity * 3;
      std::fill_n(a_rows, a.capacity * 3, 0.0f);
      std::fill_n(b_rows, b.capacity * 3, 0.0f);
      if (!AddChamferGradient(a[i], b[i], in_b + i * a.capacity, in_a + i * b.capacity, upstream[i],
                              a_rows, b_rows)) {
        sound = false;
      }
    });
    OP_REQUIRES(context, sound, absl::InvalidArgumentError("a nearest index is out of range"));
  }
};

REGISTER_KERNEL_BUILDER(Name("W2b>FarthestPointSample").Device(tf::DEVICE_CPU),
                        FarthestPointSampleOp);
REGISTER_KERNEL_BUILDER(Name("W2b>Knn").Device(tf::DEVICE_CPU), KnnOp);
REGISTER_KERNEL_BUILDER(Name("W2b>Chamfer").Device(tf::DEVICE_CPU), ChamferOp);
REGISTER_KERNEL_BUILDER(Name("W2b>ChamferGradient").Device(tf::DEVICE_CPU), ChamferGradientOp);

}  // namespace
}  // namespace w2b
