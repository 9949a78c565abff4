// Loads and runs an export as TF Serving does, with none of this project's ops linked in.
//
//   run_saved_model VERSION_DIR BATCH FRAMES POINTS CHANNELS < inputs
//
// Reads points, lengths and time_s as numbers in that order, and prints the joints, one a line.
#include <cstdio>
#include <iostream>
#include <string>

#include "tensorflow/cc/saved_model/loader.h"

template <typename T>
tensorflow::Tensor Read(const tensorflow::TensorShape& shape) {
  tensorflow::Tensor tensor(tensorflow::DataTypeToEnum<T>::value, shape);
  for (int64_t i = 0; i < tensor.NumElements(); ++i) std::cin >> tensor.flat<T>()(i);
  return tensor;
}

int Fail(const absl::Status& status) {
  std::cerr << status << "\n";
  return 1;
}

int main(int argc, char** argv) {
  if (argc != 6) return Fail(absl::InvalidArgumentError("expected five arguments"));
  const int batch = std::stoi(argv[2]), frames = std::stoi(argv[3]);
  const tensorflow::Tensor points =
      Read<float>({batch, frames, std::stoi(argv[4]), std::stoi(argv[5])});
  const tensorflow::Tensor lengths = Read<int32_t>({batch, frames});
  const tensorflow::Tensor time_s = Read<float>({batch, frames});

  tensorflow::SavedModelBundle bundle;
  absl::Status status = tensorflow::LoadSavedModel({}, {}, argv[1], {"serve"}, &bundle);
  if (!status.ok()) return Fail(status);

  // A model with an unknown op loads without complaint, and fails only here.
  const auto& signature = bundle.GetSignatures().at("serving_default");
  std::vector<tensorflow::Tensor> outputs;
  status = bundle.session->Run({{signature.inputs().at("points").name(), points},
                                {signature.inputs().at("lengths").name(), lengths},
                                {signature.inputs().at("time_s").name(), time_s}},
                               {signature.outputs().at("joints").name()}, {}, &outputs);
  if (!status.ok()) return Fail(status);
  for (int64_t i = 0; i < outputs[0].NumElements(); ++i) {
    std::printf("%.7f\n", outputs[0].flat<float>()(i));
  }
}
