#include "io/results.hpp"

#include <glob.h>
#include <ifaddrs.h>
#include <langinfo.h>
#include <malloc.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <netdb.h>
#include <regex.h>
#include <wordexp.h>

#include <clocale>
#include <cwchar>
#include <span>

#include "core/core.hpp"
#include "core/everywhere.hpp"
#include "io/streams.hpp"

namespace edgedsm::distribute {
namespace {

Register word_of(const void* address) { return reinterpret_cast<Register>(address); }

/// A block that has just been shared, whose pointers into itself still lead to where it was.
class MovedBlock {
 public:
  explicit MovedBlock(void* block)
      : from_(word_of(block)), bytes_(malloc_usable_size(block)), to_(shared_block(block)) {}

  void* address() const { return to_; }
  template <class T>
  void follow(T*& pointer) const {
    if (const Register offset = word_of(pointer) - from_; offset < bytes_)
      pointer = pointer_in<T>(word_of(to_) + offset);
  }

 private:
  Register from_;
  std::size_t bytes_;
  void* to_;
};

void share_words(char**& words, std::size_t first, std::size_t count) {
  if (words == nullptr) return;
  for (char*& word : std::span(words + first, count)) share_block(word);
  share_block(words);
}

bool is_between(nl_item item, nl_item first, nl_item last) { return item >= first && item <= last; }

bool is_wide_item(nl_item item) {
  return is_between(item, _NL_WABDAY_1, _NL_WERA_T_FMT) || item == _NL_W_DATE_FMT ||
         is_between(item, _NL_WALTMON_1, _NL_WALTMON_12) ||
         is_between(item, _NL_WABALTMON_1, _NL_WABALTMON_12);
}

/// The other items are numbers in place of a pointer, or the C library's own tables.
bool is_text_item(nl_item item) {
  const int category = _NL_ITEM_CATEGORY(item);
  return item == CODESET || item == _DATE_FMT || item == _NL_LOCALE_NAME(category) ||
         is_between(item, ABDAY_1, ERA_T_FMT) || is_between(item, ALTMON_1, ALTMON_12) ||
         is_between(item, _NL_ABALTMON_1, _NL_ABALTMON_12) ||
         is_between(item, _NL_TIME_WEEK_1STWEEK, _NL_TIME_TIMEZONE) ||
         item == _NL_TIME_WEEK_NDAYS || is_between(item, DECIMAL_POINT, GROUPING) ||
         is_between(item, INT_CURR_SYMBOL, _NL_MONETARY_DUO_INT_N_SIGN_POSN) ||
         (category == LC_ADDRESS && item != _NL_ADDRESS_COUNTRY_NUM) || category == LC_MESSAGES ||
         category == LC_NAME || category == LC_TELEPHONE || category == LC_MEASUREMENT ||
         category == LC_IDENTIFICATION;
}

}  // namespace

bool Result::is_private(Register result) {
  return result != 0 && !is_everywhere(pointer_in<void>(result));
}

Register Result::new_stream(Register result, const Registers& /*passed*/) {
  return result != 0 ? word_of(make_handle(pointer_in<FILE>(result))) : 0;
}

Register Result::new_text(Register result, const Registers& /*passed*/) {
  return is_private(result) ? word_of(shared_block(pointer_in<void>(result))) : result;
}

Register Result::lasting_text(Register result, const Registers& /*passed*/) {
  return is_private(result) ? word_of(lasting_copy(pointer_in<char>(result))) : result;
}

Register Result::reused_address(Register result, const Registers& /*passed*/) {
  static constinit thread_local ReusedBlock block;
  return result != 0 ? word_of(block.holding(pointer_in<void>(result), sizeof(ether_addr))) : 0;
}

Register Result::reused_calendar(Register result, const Registers& /*passed*/) {
  static constinit thread_local ReusedBlock block;
  if (result == 0) return 0;
  tm time = *pointer_in<tm>(result);
  share_zone_name(time);
  return word_of(block.holding(&time, sizeof time));
}

Register Result::filled_calendar(Register result, const Registers& /*passed*/) {
  if (result != 0) share_zone_name(*pointer_in<tm>(result));
  return result;
}

Register Result::parsed_date(Register result, const Registers& passed) {
  if (static_cast<int>(result) == 0) share_zone_name(*pointer_in<tm>(passed[1]));
  return result;
}

// Only the conversion to seconds since the epoch names a zone. Otherwise the field is the caller's,
// and may be uninitialised.
Register Result::parsed_calendar(Register result, const Registers& passed) {
  if (result != 0 && std::strstr(pointer_in<char>(passed[1]), "%s") != nullptr)
    share_zone_name(*pointer_in<tm>(passed[2]));
  return result;
}

Register Result::normalised_calendar(Register result, const Registers& passed) {
  // It is also the second before the epoch, but that one's year cannot overflow.
  const tm& time = *pointer_in<tm>(passed[0]);
  if (static_cast<time_t>(result) != -1 || time.tm_year == 69 || time.tm_year == 70)
    share_zone_name(*pointer_in<tm>(passed[0]));
  return result;
}

void Result::share_zone_name(tm& time) { time.tm_zone = lasting_copy(time.tm_zone); }

Register Result::lasting_conventions(Register result, const Registers& /*passed*/) {
  lconv copy;
  std::memcpy(&copy, pointer_in<lconv>(result), sizeof copy);  // with its padding, which is zero
  for (char** text :
       {&copy.decimal_point, &copy.thousands_sep, &copy.grouping, &copy.int_curr_symbol,
        &copy.currency_symbol, &copy.mon_decimal_point, &copy.mon_thousands_sep, &copy.mon_grouping,
        &copy.positive_sign, &copy.negative_sign})
    *text = lasting_copy(*text);
  return word_of(lasting_bytes(&copy, sizeof copy));
}

Register Result::locale_item(Register result, const Registers& passed) {
  const auto item = static_cast<nl_item>(passed[0]);
  if (is_text_item(item)) return word_of(lasting_copy(pointer_in<char>(result)));
  if (!is_wide_item(item)) return result;
  const wchar_t* const text = pointer_in<wchar_t>(result);
  return word_of(lasting_bytes(text, (std::wcslen(text) + 1) * sizeof(wchar_t)));
}

Register Result::new_symbols(Register result, const Registers& passed) {
  if (result == 0) return 0;
  const MovedBlock block(pointer_in<void>(result));
  for (char*& line : std::span(static_cast<char**>(block.address()), static_cast<int>(passed[1])))
    block.follow(line);
  return word_of(block.address());
}

Register Result::new_words(Register result, const Registers& passed) {
  auto& found = *pointer_in<wordexp_t>(passed[1]);
  if (static_cast<int>(result) == 0) share_words(found.we_wordv, found.we_offs, found.we_wordc);
  return result;
}

Register Result::new_paths(Register result, const Registers& passed) {
  auto& found = *pointer_in<glob_t>(passed[3]);
  if (static_cast<int>(result) >= 0) share_words(found.gl_pathv, found.gl_offs, found.gl_pathc);
  return result;
}

Register Result::new_addresses(Register result, const Registers& passed) {
  if (static_cast<int>(result) != 0) return result;
  for (auto** link = pointer_in<addrinfo*>(passed[3]); *link != nullptr; link = &(*link)->ai_next) {
    const MovedBlock block(*link);
    *link = static_cast<addrinfo*>(block.address());
    block.follow((*link)->ai_addr);
    share_block((*link)->ai_canonname);
  }
  return result;
}

Register Result::new_interfaces(Register result, const Registers& passed) {
  ifaddrs*& first = *pointer_in<ifaddrs*>(passed[0]);
  if (static_cast<int>(result) != 0 || first == nullptr) return result;
  const MovedBlock block(first);
  first = static_cast<ifaddrs*>(block.address());
  for (ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    block.follow(each->ifa_next);
    block.follow(each->ifa_name);
    block.follow(each->ifa_addr);
    block.follow(each->ifa_netmask);
    block.follow(each->ifa_broadaddr);
    block.follow(each->ifa_data);
  }
  return result;
}

Register Result::new_interface_names(Register result, const Registers& /*passed*/) {
  if (result == 0) return 0;
  for (auto* each = pointer_in<struct if_nameindex>(result); each->if_name != nullptr; ++each)
    share_block(each->if_name);
  return word_of(shared_block(pointer_in<void>(result)));
}

void Result::share_registers(Register pattern, Register registers) {
  const auto& compiled = *pointer_in<re_pattern_buffer>(pattern);
  if (compiled.regs_allocated != REGS_REALLOCATE || compiled.no_sub) return;
  share_block(pointer_in<re_registers>(registers)->start);
  share_block(pointer_in<re_registers>(registers)->end);
}

}  // namespace edgedsm::distribute
