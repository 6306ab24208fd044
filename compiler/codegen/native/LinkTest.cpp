#include "compiler/codegen/native/Link.h"

#include "compiler/codegen/native/Native.h"

#include "mlir/Parser/Parser.h"
#include "gmock/gmock.h"

using namespace mlir;
using testing::HasSubstr;

namespace tercet {
namespace {

class Link : public testing::Test {
protected:
  Link() {
    DialectRegistry registry;
    registerNativeDialects(registry);
    context.appendDialectRegistry(registry);
  }

  std::string compileCallOf(const std::string &name) {
    OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(
        "llvm.func @" + name + "(f32) -> f32\n" +
            "llvm.func @caller(%x: f32) -> f32 { %y = llvm.call @" + name +
            "(%x) : (f32) -> f32\n llvm.return %y : f32 }",
        &context);
    return *compileObject(*module, {}, "generic", {});
  }

  /// Gives the error, or nothing.
  std::string link(ArrayRef<std::string> objects) {
    std::string error;
    ScopedDiagnosticHandler handler(
        &context, [&](Diagnostic &diagnostic) { error = diagnostic.str(); });
    bool isLinked =
        succeeded(linkSharedObject(UnknownLoc::get(&context), objects));
    EXPECT_EQ(isLinked, error.empty());
    return error;
  }

  MLIRContext context;
};

TEST_F(Link, LeavesOnlyTheCLibraryToTheLoader) {
  EXPECT_EQ(link({compileCallOf("sinf")}), "");
  EXPECT_THAT(link({compileCallOf("lost_strip")}),
              HasSubstr("nothing defines the symbol lost_strip"));
}

TEST_F(Link, RefusesAnObjectThatWasNeverMade) {
  EXPECT_THAT(link({compileCallOf("sinf"), ""}), HasSubstr("never generated"));
}

} // namespace
} // namespace tercet
