//===- TidyScope.cpp - Keeps clang-tidy's checks to kopt's own code -------===//
//
// A plugin for `./dev lint`. A check that asks for a node's parent makes clang
// index the whole translation unit, MLIR's headers included, which takes most
// of clang-tidy's time. Nothing is reported in those headers, so this narrows
// the unit to the declarations outside them, as clangd does.
//
//===----------------------------------------------------------------------===//

#include "clang/AST/ASTConsumer.h"
#include "clang/AST/ASTContext.h"
#include "clang/Basic/SourceManager.h"
#include "clang/Frontend/FrontendPluginRegistry.h"

using namespace clang;

namespace {

struct NarrowScope : ASTConsumer {
  void HandleTranslationUnit(ASTContext &context) override {
    std::vector<Decl *> own;
    // The precompiled headers hold nothing of kopt's, so they stay unread.
    for (Decl *decl : context.getTranslationUnitDecl()->noload_decls())
      if (!context.getSourceManager().isInSystemHeader(decl->getLocation()))
        own.push_back(decl);
    context.setTraversalScope(own);
  }
};

struct NarrowScopeAction : PluginASTAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &,
                                                 StringRef) override {
    return std::make_unique<NarrowScope>();
  }
  bool ParseArgs(const CompilerInstance &,
                 const std::vector<std::string> &) override {
    return true;
  }
  ActionType getActionType() override { return AddBeforeMainAction; }
};

} // namespace

static FrontendPluginRegistry::Add<NarrowScopeAction>
    registration("kopt-tidy-scope", "");
