// A wrong protocol, for the suite to catch.
// With OTHER_INTERFACE, it claims to be built for another version of the interface.
#include <edgedsm/protocol.hpp>

namespace {

using namespace edgedsm;

/// It fetches a page once and never hears of a change.
class Incoherent final : public Protocol {
 public:
  explicit Incoherent(const Services& services) : node_(services) {}

  void fault(Page page, Access /*wanted*/) override {
    node_.homes.find({page, 1});
    const NodeId home = *node_.homes.known(page);
    if (home != node_.endpoint.self()) {
      node_.endpoint.wait(
          node_.endpoint.read(home, node_.memory.remote(page), node_.memory.data({page, 1})));
    }
    const std::scoped_lock lock(node_.mutex);
    node_.memory.set_access({page, 1}, Access::write);
  }

 private:
  Services node_;
};

}  // namespace

#ifdef OTHER_INTERFACE
extern "C" const edgedsm::ProtocolEntry edgedsm_protocol{
    protocol_interface + 1,
    [](const Services& services) -> Protocol* { return new Incoherent(services); }};
#else
EDGEDSM_PROTOCOL(Incoherent);
#endif
