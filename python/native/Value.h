#ifndef TERCET_PYTHON_NATIVE_VALUE_H
#define TERCET_PYTHON_NATIVE_VALUE_H

#include "runtime/tensor/Tensor.h"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <memory>
#include <vector>

namespace tercet::python {

using ForeignArray = nanobind::ndarray<nanobind::ro>;

/// A tensor, shared by its handle, the arrays that view it and the calls that
/// read it. A call may overwrite it only when nothing else has a share.
struct Value {
  Tensor tensor;
  /// Keep the memory alive, if the tensor borrows it.
  std::vector<ForeignArray> lenders;
  bool isWritable = true;
};

/// What Python holds. The GIL guards it.
struct Handle {
  /// Raises if a call has taken the value.
  const std::shared_ptr<Value> &get() const;

  std::shared_ptr<Value> value;
};

/// `capsule` is DLPack's, and its memory is that of `device`.
Handle borrowOnGpu(nanobind::handle capsule, bool isWritable,
                   const std::shared_ptr<Device> &device);

void defineHandle(nanobind::module_ &module);

} // namespace tercet::python

#endif // TERCET_PYTHON_NATIVE_VALUE_H
