#ifndef TERCET_FORMATS_ONNXTENSOR_H
#define TERCET_FORMATS_ONNXTENSOR_H

#include "formats/HostTensor.h"

namespace tercet::formats {

/// Fills in `host` from its file, a serialised onnx.TensorProto.
absl::Status parseOnnxTensor(HostTensor &host);

} // namespace tercet::formats

#endif // TERCET_FORMATS_ONNXTENSOR_H
