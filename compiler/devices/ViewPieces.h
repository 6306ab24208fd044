#ifndef TERCET_COMPILER_DEVICES_VIEWPIECES_H
#define TERCET_COMPILER_DEVICES_VIEWPIECES_H

#include "compiler/devices/Pieces.h"

namespace tercet {

/// The layout of a cast or a reshape whose source has `source`, if each piece
/// can be viewed where it is.
std::optional<Layout> viewPieces(Builder &b, mlir::Operation *view,
                                 const Layout &source);

} // namespace tercet

#endif // TERCET_COMPILER_DEVICES_VIEWPIECES_H
