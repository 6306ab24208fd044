#include "capi/Handles.h"

#include "absl/strings/str_cat.h"

using namespace tercet;
using namespace tercet::capi;

static absl::Status requireValue(const TercetTensor *tensor) {
  return unwrap(tensor)->hasValue()
             ? absl::OkStatus()
             : absl::InvalidArgumentError("the tensor holds no value");
}

const char *tercetElementTypeGetName(TercetElementType type) {
  return unwrap(type) ? unwrap(type)->name.data() : nullptr;
}

int32_t tercetElementTypeGetBits(TercetElementType type) {
  return unwrap(type) ? static_cast<int32_t>(unwrap(type)->bits) : 0;
}

TercetError *tercetTensorCreate(TercetTensor **tensor) {
  return create(tensor, {},
                [] { return reinterpret_cast<TercetTensor *>(new Tensor); });
}

void tercetTensorDestroy(TercetTensor *tensor) { delete unwrap(tensor); }

TercetError *tercetTensorBorrow(TercetTensor *tensor, TercetElementType type,
                                size_t rank, const int64_t *sizes,
                                const void *data, size_t bytes) {
  return guard({tensor}, [&]() -> absl::Status {
    if (!unwrap(type))
      return absl::InvalidArgumentError(
          absl::StrCat("there is no element type ", type));
    if (!sizes && rank != 0)
      return absl::InvalidArgumentError("the tensor's sizes are null");
    ABSL_ASSIGN_OR_RETURN(*unwrap(tensor),
                          Tensor::borrow(*unwrap(type), {sizes, rank},
                                         const_cast<void *>(data), bytes));
    return absl::OkStatus();
  });
}

TercetError *tercetTensorMoveToDevice(TercetTensor *tensor,
                                      const TercetSession *session,
                                      size_t position) {
  return guard({tensor, session}, [&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(requireValue(tensor));
    if (position >= session->session->getProgram().signature.getInputs().size())
      return absl::NotFoundError(
          absl::StrCat("the program has no input ", position));
    ABSL_ASSIGN_OR_RETURN(*unwrap(tensor),
                          session->session->put(position, *unwrap(tensor)));
    return absl::OkStatus();
  });
}

TercetElementType tercetTensorGetElementType(const TercetTensor *tensor) {
  return unwrap(tensor)->hasValue() ? wrap(unwrap(tensor)->getType())
                                    : TERCET_TYPE_NONE;
}

size_t tercetTensorGetRank(const TercetTensor *tensor) {
  return unwrap(tensor)->getShape().size();
}

size_t tercetTensorGetByteSize(const TercetTensor *tensor) {
  return unwrap(tensor)->getContents().size;
}

const int64_t *tercetTensorGetSizes(const TercetTensor *tensor) {
  return unwrap(tensor)->getShape().data();
}

const void *tercetTensorGetHostData(const TercetTensor *tensor) {
  return unwrap(tensor)->isOnHost() ? unwrap(tensor)->getContents().address
                                    : nullptr;
}

TercetError *tercetTensorRead(const TercetTensor *tensor, void *data,
                              size_t bytes) {
  return guard({tensor}, [&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(requireValue(tensor));
    size_t needed = tercetTensorGetByteSize(tensor);
    size_t room = data ? bytes : 0;
    if (room < needed)
      return absl::InvalidArgumentError(absl::StrCat(
          "the tensor takes ", needed, " bytes, got room for ", room));
    return unwrap(tensor)->copyToHost(data);
  });
}
