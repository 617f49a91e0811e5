#include "consumerd/kernel_domain.h"

namespace weft::consumerd {
namespace {

class NoKernel final : public sessions::DomainDriver {
  static auto Refuse() { return Fail("sessions take only compiled-in probes; use -u"); }
  Result<std::vector<std::string>> CheckRule(const control::RuleConfig&) override { return Refuse(); }
  Result<> CheckContext(ContextType) const override { return Refuse(); }
  Result<std::unique_ptr<sessions::ChannelSource>> Start(const sessions::ChannelSetup&) override {
    return Refuse();
  }
};

}  // namespace

std::unique_ptr<sessions::DomainDriver> MakeKernelDomain() { return std::make_unique<NoKernel>(); }

}  // namespace weft::consumerd
