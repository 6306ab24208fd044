#include "python/native/Value.h"

#include "python/native/Errors.h"
#include "python/native/Threads.h"
#include "runtime/device/Interop.h"

#include "absl/strings/str_cat.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

namespace tercet::python {
namespace nb = nanobind;

namespace {

struct DlpackType {
  std::string_view name;
  /// A `DLDataTypeCode`.
  uint8_t code;
};

/// Those whose elements take whole bytes in DLPack, as they do here.
constexpr DlpackType kDlpackTypes[] = {
    {"i8", 0},          {"i16", 0},       {"i32", 0},     {"i64", 0},
    {"u8", 1},          {"u16", 1},       {"u32", 1},     {"u64", 1},
    {"f16", 2},         {"f32", 2},       {"f64", 2},     {"bf16", 4},
    {"bool", 6},        {"f8E4M3FN", 10}, {"f8E5M2", 12}, {"f8E4M3FNUZ", 11},
    {"f8E5M2FNUZ", 13}, {"f8E8M0FNU", 14}};

nb::dlpack::dtype toDlpack(const DlpackType &type) {
  return {type.code, static_cast<uint8_t>(findElementType(type.name)->bits), 1};
}

Handle borrowAs(const ForeignArray &array, const ElementType &type, Shape shape,
                bool isWritable) {
  return {std::make_shared<Value>(
      valueOrRaise(Tensor::borrow(type, shape, const_cast<void *>(array.data()),
                                  array.nbytes())),
      std::vector{array}, isWritable)};
}

const ElementType &getType(const ForeignArray &array) {
  for (const DlpackType &type : kDlpackTypes)
    if (toDlpack(type) == array.dtype())
      return *findElementType(type.name);
  throw Error(absl::StrCat("its element type, of DLPack's code ",
                           array.dtype().code, " and ", array.dtype().bits,
                           " bits, is not supported"));
}

/// Nothing unless it is dense and row-major.
std::optional<ForeignArray> viewDense(nb::handle source) {
  nb::ndarray<nb::ro, nb::c_contig> dense;
  if (!nb::try_cast(source, dense, /*convert=*/false))
    return std::nullopt;
  return ForeignArray(dense);
}

std::optional<Handle> borrow(nb::handle source, bool isWritable) {
  std::optional<ForeignArray> array = viewDense(source);
  if (!array)
    return std::nullopt;
  return borrowAs(*array, getType(*array), {array->shape_ptr(), array->ndim()},
                  isWritable);
}

Handle borrowBytes(const nb::ndarray<nb::ro, nb::c_contig> &bytes,
                   std::string_view typeName, const std::vector<int64_t> &shape,
                   bool isWritable) {
  const ElementType *type = findElementType(typeName);
  if (!type)
    throw Error(absl::StrCat("there is no element type ", quote(typeName)));
  return borrowAs(ForeignArray(bytes), *type, shape, isWritable);
}

/// The value's bytes on the host, and what keeps them there.
std::pair<void *, nb::capsule> reachBytes(std::shared_ptr<Value> value) {
  const Tensor &tensor = value->tensor;
  DeviceMemory contents = tensor.getContents();
  if (tensor.isOnHost() && contents.size != 0)
    return {contents.address,
            nb::capsule(new std::shared_ptr<Value>(std::move(value)),
                        [](void *share) noexcept {
                          delete static_cast<std::shared_ptr<Value> *>(share);
                        })};
  static constexpr std::align_val_t kAlignment{64};
  void *copy = operator new(contents.size, kAlignment);
  nb::capsule owner(
      copy, [](void *bytes) noexcept { operator delete(bytes, kAlignment); });
  // The call that gave it may still be running.
  nb::module_ threading = nb::module_::import_("threading");
  raiseUnlessOk(callInterruptibly(
      threading.attr("current_thread")().is(threading.attr("main_thread")()),
      /*isRepeatable=*/true, [&](const os::Cancellation &cancellation) {
        os::CancellationScope scope(&cancellation);
        return tensor.copyToHost(copy);
      }));
  return {copy, owner};
}

nb::ndarray<nb::numpy, uint8_t> viewBytes(const Handle &handle) {
  size_t size = handle.get()->tensor.getContents().size;
  auto [bytes, owner] = reachBytes(handle.get());
  return {bytes, {size}, owner};
}

nb::dlpack::dtype toDlpack(const Tensor &tensor) {
  std::string_view name = tensor.getType().name;
  const auto *type = std::ranges::find(kDlpackTypes, name, &DlpackType::name);
  if (type == std::end(kDlpackTypes))
    throw nb::buffer_error(
        absl::StrCat(name, " does not pass through DLPack; use numpy()")
            .c_str());
  return toDlpack(*type);
}

nb::ndarray<nb::array_api> viewForDlpack(const Handle &handle) {
  const Tensor &tensor = handle.get()->tensor;
  nb::dlpack::dtype type = toDlpack(tensor);
  std::vector<size_t> shape(tensor.getShape().begin(), tensor.getShape().end());
  auto [bytes, owner] = reachBytes(handle.get());
  return {bytes,   shape.size(), shape.data(),          owner,
          nullptr, type,         nb::device::cpu::value};
}

Interop *findInterop(const Tensor &tensor) {
  return tensor.getOwner() ? tensor.getOwner()->getInterop() : nullptr;
}

std::optional<std::pair<int, int>> findGpu(const Handle &handle) {
  const Interop *interop = findInterop(handle.get()->tensor);
  return interop ? std::optional(interop->getPlace()) : std::nullopt;
}

/// `stream` will not run ahead of the tensor, unless that is -1.
nb::ndarray<nb::array_api> viewOnGpu(const Handle &handle, intptr_t stream) {
  const std::shared_ptr<Value> &value = handle.get();
  Tensor &tensor = value->tensor;
  Interop *interop = findInterop(tensor);
  if (!interop)
    throw nb::buffer_error("the tensor is not on a CUDA device");
  nb::dlpack::dtype type = toDlpack(tensor);
  // The host's copy would miss the other library's writes.
  if (tensor.findOnHost()) {
    if (value.use_count() > 1)
      throw nb::buffer_error("another thread's call is reading the tensor");
    tensor.setMirror({});
  }
  if (stream != -1)
    raiseUnlessOk(interop->holdBack(stream));
  nb::capsule owner(new std::shared_ptr<Value>(value), [](void *own) noexcept {
    auto *share = static_cast<std::shared_ptr<Value> *>(own);
    // The other library may have work queued, on streams that we do not know.
    findInterop((*share)->tensor)->awaitAllStreams().IgnoreError();
    delete share;
  });
  std::vector<size_t> shape(tensor.getShape().begin(), tensor.getShape().end());
  auto [kind, ordinal] = interop->getPlace();
  return {tensor.getContents().address,
          shape.size(),
          shape.data(),
          owner,
          nullptr,
          type,
          kind,
          ordinal};
}

/// Sets DLPACK_FLAG_BITMASK_IS_COPIED, if the capsule's version has flags.
void markAsCopy(nb::handle capsule) {
  /// How a `DLManagedTensorVersioned` begins.
  struct Managed {
    uint32_t major, minor;
    void *context;
    void (*deleter)(Managed *);
    uint64_t flags;
  };
  constexpr uint64_t kIsCopied = 1 << 1;
  constexpr char kName[] = "dltensor_versioned";
  if (PyCapsule_IsValid(capsule.ptr(), kName))
    static_cast<Managed *>(PyCapsule_GetPointer(capsule.ptr(), kName))->flags |=
        kIsCopied;
}

} // namespace

const std::shared_ptr<Value> &Handle::get() const {
  if (!value)
    throw Error("the tensor was donated to a call; use that call's output");
  return value;
}

Handle borrowOnGpu(nb::handle capsule, bool isWritable,
                   const std::shared_ptr<Device> &device) {
  std::optional<ForeignArray> array = viewDense(capsule);
  if (!array)
    throw Error("an array on a GPU must be dense and row-major");
  return {std::make_shared<Value>(
      valueOrRaise(Tensor::borrow(
          getType(*array), {array->shape_ptr(), array->ndim()},
          {const_cast<void *>(array->data()), array->nbytes()}, device)),
      std::vector{*array}, isWritable)};
}

void defineHandle(nb::module_ &module) {
  nb::class_<Handle>(module, "Handle")
      .def_static("borrow", borrow)
      .def_static("borrow_bytes", borrowBytes)
      .def("view_bytes", viewBytes)
      .def("view_for_dlpack", viewForDlpack)
      .def("view_on_gpu", viewOnGpu)
      .def_prop_ro("gpu", findGpu)
      .def_static("mark_as_copy", markAsCopy)
      .def_prop_ro(
          "is_on_host",
          [](const Handle &self) { return self.get()->tensor.isOnHost(); })
      .def_prop_ro("has_value",
                   [](const Handle &self) { return self.value != nullptr; })
      .def_prop_ro(
          "type",
          [](const Handle &self) { return self.get()->tensor.getType().name; })
      .def_prop_ro("shape", [](const Handle &self) {
        Shape shape = self.get()->tensor.getShape();
        return std::vector(shape.begin(), shape.end());
      });
}

} // namespace tercet::python
