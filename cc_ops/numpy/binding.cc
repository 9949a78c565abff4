// The kernels for NumPy arrays. w2b_tf/ops/numpy.py is the public face.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <string>
#include <vector>

#include "cc_ops/batch/threads.h"

namespace w2b {
namespace {

namespace py = pybind11;
using Floats = py::array_t<float, py::array::c_style | py::array::forcecast>;
using Ints = py::array_t<int32_t, py::array::c_style>;
using Shape = std::vector<py::ssize_t>;

void Require(bool sound, const std::string& message) {
  if (!sound) throw py::value_error(message);
}

Shape ShapeOf(const py::array& array) { return {array.shape(), array.shape() + array.ndim()}; }

// With `any_width`, rows may go on after x, y, z.
Clouds View(const char* name, const Floats& points, const Ints& lengths, bool any_width = false) {
  Require(points.ndim() == 3 && (any_width ? points.shape(2) >= 3 : points.shape(2) == 3),
          std::string(name) + " must have shape [batch, points, 3]");
  Require(ShapeOf(lengths) == Shape{points.shape(0)},
          std::string(name) + " needs one length for each cloud of the batch");
  return {name, points.data(), lengths.data(), points.shape(0), points.shape(1), points.shape(2)};
}

void RequirePair(const Clouds& a, const Clouds& b) {
  Require(a.batch == b.batch, std::string(a.name) + " and " + b.name + " differ in batch size");
}

template <typename Kernel, typename... Arguments>
void Run(Kernel kernel, const Arguments&... arguments) {
  const py::gil_scoped_release release;
  const std::string fault = kernel(arguments...);
  Require(fault.empty(), fault);
}

batch::Runner MakeRunner(int threads, const std::string& isa_name) {
  Require(threads > 0, "threads must be positive");
  for (Isa isa : SupportedIsas()) {
    if (isa_name == IsaName(isa)) return batch::ThreadRunner(threads, isa);
  }
  throw py::value_error("this processor has no instruction set named " + isa_name);
}

Ints FarthestPointSample(const batch::Runner& runner, const Floats& points, const Ints& lengths,
                         int count) {
  const Clouds clouds = View("points", points, lengths);
  Ints indices(Shape{clouds.batch, count});
  Run(batch::FarthestPointSample, runner, clouds, count, indices.mutable_data());
  return indices;
}

Ints Knn(const batch::Runner& runner, const Floats& queries, const Ints& query_lengths,
         const Floats& points, const Ints& lengths, int k) {
  const Clouds from = View("queries", queries, query_lengths), to = View("points", points, lengths);
  RequirePair(from, to);
  Ints indices(Shape{from.batch, from.capacity, k});
  Run(batch::Knn, runner, from, to, k, indices.mutable_data());
  return indices;
}

py::tuple Group(const batch::Runner& runner, const Floats& points, const Ints& lengths, int count,
                int k) {
  const Clouds clouds = View("points", points, lengths, /*any_width=*/true);
  Floats patches(Shape{clouds.batch, count, k, clouds.width});
  Floats centres(Shape{clouds.batch, count, 3});
  Run(batch::Group, runner, clouds, count, k, patches.mutable_data(), centres.mutable_data());
  return py::make_tuple(patches, centres);
}

py::tuple Chamfer(const batch::Runner& runner, const Floats& a_points, const Ints& a_lengths,
                  const Floats& b_points, const Ints& b_lengths, bool with_gradients) {
  const Clouds a = View("a", a_points, a_lengths), b = View("b", b_points, b_lengths);
  RequirePair(a, b);
  Floats distances(Shape{a.batch});
  if (!with_gradients) {
    Ints in_b(Shape{a.batch, a.capacity}), in_a(Shape{b.batch, b.capacity});
    Run(batch::Chamfer, runner, a, b, distances.mutable_data(), in_b.mutable_data(),
        in_a.mutable_data());
    return py::make_tuple(distances);
  }
  Floats for_a(ShapeOf(a_points)), for_b(ShapeOf(b_points));
  Run(batch::ChamferWithGradients, runner, a, b, distances.mutable_data(), for_a.mutable_data(),
      for_b.mutable_data());
  return py::make_tuple(distances, for_a, for_b);
}

std::vector<std::string> IsaNames() {
  std::vector<std::string> names;
  for (Isa isa : SupportedIsas()) names.push_back(IsaName(isa));
  return names;
}

}  // namespace

PYBIND11_MODULE(_numpy_kernels, module) {
  module.def("instruction_sets", IsaNames);
  py::class_<batch::Runner>(module, "Runner")
      .def(py::init(&MakeRunner))
      .def("farthest_point_sample", FarthestPointSample)
      .def("knn", Knn)
      .def("group", Group)
      .def("chamfer", Chamfer);
}

}  // namespace w2b
