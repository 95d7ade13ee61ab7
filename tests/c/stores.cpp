// Usage: stores URL. Leases and sequences through the C++ header, and so through the C functions.
#include <cassert>
#include <rimeid.hpp>

int main(int, char **arguments) {
  const char *store = arguments[1];
  rimeid::generator ids({{"store", store}, {"node", "8-15"}, {"lanes", "4"}});
  assert(ids.status().node_count == 4 && ids.status().ceiling_ms > rimeid::decode(ids.next_id()).unix_ms);

  rimeid_sequence *missing = nullptr;
  rimeid_option option{"store", store};
  assert(rimeid_sequence_new("orders", &option, 1, &missing) == RIMEID_UNKNOWN_SEQUENCE && !missing);
  assert(rimeid_sequence_new(nullptr, &option, 1, &missing) == RIMEID_INVALID_ARGUMENT);
  assert(rimeid::sequence::create("orders", {option, {"start", "10"}}));
  rimeid::sequence orders("orders", {option});
  assert(!orders.try_next_id());
  assert(orders.next_id() == 10 && orders.try_next_id() == 11u);
  std::uint64_t batch[2000];
  orders.fill(batch, 2000);
  assert(batch[0] == 12 && batch[1999] == 2011);
  assert(orders.next_ids(2).back() == 2013 && orders.next_str() == "2014");
  assert(!rimeid::sequence::open("missing", {option}) && rimeid::sequence::open("orders", {option})->next_id() > 2014);
  assert(rimeid_generator_store_error(ids.get()) == RIMEID_OK);
}
