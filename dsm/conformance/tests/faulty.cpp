// A wrong protocol, for the suite to catch.
// With OTHER_INTERFACE, it claims to be built for the previous version of the interface.
#include <edgedsm/protocol.hpp>

namespace {

using namespace edgedsm;

/// It fetches a page once and never hears of a change.
class Incoherent final : public Protocol {
 public:
  explicit Incoherent(const ProtocolParts& parts) : node_(parts) {}

  void fault(Page page, Access /*wanted*/) override {
    node_.homes.find({page, 1});
    const NodeId home = *node_.homes.known(page);
    if (home != node_.fabric.self()) {
      node_.waiter.wait(node_.fabric.read(home, node_.memory.remote(page),
                                          node_.memory.data({page, 1}), Flags::none));
    }
    node_.memory.set_access({page, 1}, Access::write);
  }
  Traffic seal(PageRun /*run*/) override { return Traffic::none; }
  void forget(PageRun /*run*/) override {}

 private:
  ProtocolParts node_;
};

}  // namespace

#ifdef OTHER_INTERFACE
extern "C" const edgedsm::ProtocolEntry edgedsm_protocol{
    protocol_interface - 1,
    [](const ProtocolParts& parts) -> Protocol* { return new Incoherent(parts); }};
#else
EDGEDSM_PROTOCOL(Incoherent);
#endif
