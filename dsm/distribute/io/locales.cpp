// Locales. Each node loads a locale's files for itself, at addresses of its own.
//
// So a `locale_t` of the program's points into a table that lies at one address on every node, and
// in which each node keeps its own object for that locale. The C library's functions then take it
// as it is. An entry is never changed or freed, and equal locales share one.
#include <langinfo.h>

#include <array>
#include <clocale>
#include <cwchar>
#include <cwctype>
#include <map>
#include <mutex>
#include <string>

#include "base/failure.hpp"
#include "io/carry.hpp"
#include "io/repeated.hpp"
#include "linux/libc/bounce.hpp"

namespace edgedsm::distribute {
namespace {

/// The C library's tables of characters begin at -128. libstdc++ keeps pointers to them.
template <class Entry>
class CharacterTable {
 public:
  const Entry* copy_of(const Entry* table) {
    std::copy_n(table - 128, entries_.size(), entries_.begin());
    return &entries_[128];
  }

 private:
  std::array<Entry, 384> entries_;
};

struct KnownLocale {
  __locale_struct object;
  CharacterTable<unsigned short> classes;
  CharacterTable<int> lower;
  CharacterTable<int> upper;
};
std::array<KnownLocale, 256> known_locales;

bool is_known(locale_t locale) {
  return reinterpret_cast<Register>(locale) - reinterpret_cast<Register>(known_locales.data()) <
         sizeof known_locales;
}

/// A node's map from names to locales. Use it on a private stack.
class Names {
 public:
  locale_t find(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    const auto known = locales_.find(name);
    return known != locales_.end() ? known->second : nullptr;
  }
  void add(const std::string& name, locale_t locale) {
    const std::scoped_lock lock(mutex_);
    locales_.emplace(name, locale);
  }
  /// Gives a new name the next entry of the table.
  locale_t number(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    if (!locales_.contains(name) && locales_.size() == known_locales.size())
      fail_with("the program has made more than {} different locales", known_locales.size());
    return locales_.emplace(name, &(known_locales.data() + locales_.size())->object).first->second;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, locale_t> locales_;
};
/// On node 0: the entry for each locale, by its full name.
Names& numbered = *new Names;
/// Locales that this node knows to be on every node, by full name or by how they were asked for.
Names& ready = *new Names;

/// The first conversion reads files, which it must not do on a shared stack.
void load_conversions() {
  std::mbstate_t state{};
  std::mbrtowc(nullptr, "a", 1, &state);
}

[[noreturn]] void fail_for_want_of(const char* name) {
  fail_with("this host lacks the locale {}, which node 0 has: install it on every host", name);
}

void load_locale(const Registers& arguments) {
  static constinit std::mutex mutex;
  KnownLocale& entry = *pointer_in<KnownLocale>(arguments[0]);
  const std::string name = pointer_in<char>(arguments[1]);
  const std::scoped_lock lock(mutex);
  if (entry.object.__ctype_b != nullptr) return;
  const locale_t own = EDGEDSM_NEXT(newlocale)(LC_ALL_MASK, name.c_str(), nullptr);
  if (own == nullptr) fail_for_want_of(name.c_str());
  entry.object = *own;
  entry.object.__ctype_b = entry.classes.copy_of(own->__ctype_b);
  entry.object.__ctype_tolower = entry.lower.copy_of(own->__ctype_tolower);
  entry.object.__ctype_toupper = entry.upper.copy_of(own->__ctype_toupper);
  const locale_t earlier = uselocale(own);
  load_conversions();
  uselocale(earlier);
}

/// As in "LC_CTYPE=C.utf8;LC_NUMERIC=C;...".
std::string full_name_of(locale_t locale) {
#define CATEGORY(name) std::pair{name, #name "="}
  constexpr std::array categories{
      CATEGORY(LC_CTYPE),     CATEGORY(LC_NUMERIC),     CATEGORY(LC_TIME),
      CATEGORY(LC_COLLATE),   CATEGORY(LC_MONETARY),    CATEGORY(LC_MESSAGES),
      CATEGORY(LC_PAPER),     CATEGORY(LC_NAME),        CATEGORY(LC_ADDRESS),
      CATEGORY(LC_TELEPHONE), CATEGORY(LC_MEASUREMENT), CATEGORY(LC_IDENTIFICATION)};
#undef CATEGORY
  std::string name;
  for (const auto& [category, label] : categories) {
    if (!name.empty()) name += ';';
    name.append(label).append(nl_langinfo_l(_NL_LOCALE_NAME(category), locale));
  }
  return name;
}

/// On node 0, whose files and environment say what a name means. Gives the new locale's full name.
char* resolve_locale(int categories, const char* name, locale_t base) {
  const locale_t copy = base != nullptr ? EDGEDSM_NEXT(duplocale)(base) : nullptr;
  const locale_t made = EDGEDSM_NEXT(newlocale)(categories, name, copy);
  char* const full_name = made != nullptr ? lasting_copy(full_name_of(made).c_str()) : nullptr;
  const int error = errno;
  if (made != nullptr || copy != nullptr) EDGEDSM_NEXT(freelocale)(made != nullptr ? made : copy);
  errno = error;
  return full_name;
}

locale_t locale_named(const char* full_name) {
  locale_t locale = on_private_stack([=] { return ready.find(full_name); });
  if (locale != nullptr) return locale;
  on_node_zero([&] { locale = numbered.number(full_name); });
  repeat_on_every_node(load_locale, registers_of(locale, full_name));
  on_private_stack([=] { ready.add(full_name, locale); });
  return locale;
}

locale_t make_locale(int categories, const char* name, locale_t base) {
  using namespace parameters;
  // Programs make and free the same locale around each number that they parse.
  const bool always_the_same = name != nullptr && *name != '\0' && base != LC_GLOBAL_LOCALE;
  const auto request = [=] {
    return fmt::format("{} {} {}", categories, static_cast<void*>(base), name);
  };
  if (always_the_same) {
    if (const locale_t known = on_private_stack([=] { return ready.find(request()); }))
      return known;
  }
  const Register full_name = carry("newlocale", reinterpret_cast<void*>(resolve_locale),
                                   {Where::node_zero_with_state, nullptr, {value, text}},
                                   registers_of(categories, name, base));
  if (full_name == 0) return nullptr;
  const locale_t locale = locale_named(pointer_in<char>(full_name));
  if (always_the_same) on_private_stack([=] { ready.add(request(), locale); });
  return locale;
}

void choose_locale(const Registers& arguments) {
  const std::string name = pointer_in<char>(arguments[0]);
  if (name != EDGEDSM_NEXT(setlocale)(LC_ALL, nullptr) &&
      EDGEDSM_NEXT(setlocale)(LC_ALL, name.c_str()) == nullptr)
    fail_for_want_of(name.c_str());
  load_conversions();
}

char* global_name(int category) {
  return on_private_stack([=] { return lasting_copy(EDGEDSM_NEXT(setlocale)(category, nullptr)); });
}

/// A worker runs one thread after another, and keeps pointers to the tables of its locale.
const BeforeThread start_in_global_locale([] { uselocale(LC_GLOBAL_LOCALE); });

/// A descriptor of the C library's points into the node's own locale, so the program gets the name.
template <class Descriptor>
Descriptor descriptor_for(Descriptor own, const char* name) {
  if (!must_carry() || own == Descriptor{}) return own;
  return (Descriptor)lasting_bytes(name, std::strlen(name) + 1);  // NOLINT(*-c-style-cast)
}
template <class Descriptor>
Descriptor own_descriptor(Descriptor given, auto look_up, auto... locale) {
  const auto* const name = (const char*)given;  // NOLINT(*-c-style-cast)
  return is_shared(name) ? look_up(name, locale...) : given;
}

}  // namespace

extern "C" {

char* setlocale(int category, const char* name) noexcept {
  using namespace parameters;
  if (!must_carry()) return EDGEDSM_NEXT(setlocale)(category, name);
  if (name == nullptr) return global_name(category);
  char* const before = global_name(LC_ALL);
  const auto set = [](int which, const char* wanted) {
    return EDGEDSM_NEXT(setlocale)(which, wanted) != nullptr ? global_name(LC_ALL) : nullptr;
  };
  const Register after =
      carry("setlocale", reinterpret_cast<void*>(+set),
            {Where::node_zero_with_state, nullptr, {value, text}}, registers_of(category, name));
  if (after == 0) return nullptr;
  if (std::strcmp(before, pointer_in<char>(after)) != 0)
    repeat_on_every_node(choose_locale, {after}, Effect::replaces);
  return global_name(category);
}

locale_t newlocale(int categories, const char* name, locale_t base) noexcept {
  if (must_carry()) return make_locale(categories, name, base);
  if (is_known(base)) base = EDGEDSM_NEXT(duplocale)(base);  // the call would free it
  return EDGEDSM_NEXT(newlocale)(categories, name, base);
}

locale_t duplocale(locale_t locale) noexcept {
  if (is_known(locale)) return locale;
  if (!must_carry()) return EDGEDSM_NEXT(duplocale)(locale);
  // It is the global one, or one that libstdc++ made before the job began.
  return locale_named(on_private_stack([=] { return resolve_locale(0, "C", locale); }));
}

void freelocale(locale_t locale) noexcept {
  if (!is_known(locale)) EDGEDSM_NEXT(freelocale)(locale);
}

wctype_t wctype(const char* name) noexcept {
  return descriptor_for(EDGEDSM_NEXT(wctype)(name), name);
}
wctype_t wctype_l(const char* name, locale_t locale) noexcept {
  return descriptor_for(EDGEDSM_NEXT(wctype_l)(name, locale), name);
}
wctrans_t wctrans(const char* name) noexcept {
  return descriptor_for(EDGEDSM_NEXT(wctrans)(name), name);
}
wctrans_t wctrans_l(const char* name, locale_t locale) noexcept {
  return descriptor_for(EDGEDSM_NEXT(wctrans_l)(name, locale), name);
}
int iswctype(wint_t letter, wctype_t type) noexcept {
  return EDGEDSM_NEXT(iswctype)(letter, own_descriptor(type, EDGEDSM_NEXT(wctype)));
}
int iswctype_l(wint_t letter, wctype_t type, locale_t locale) noexcept {
  return EDGEDSM_NEXT(iswctype_l)(letter, own_descriptor(type, EDGEDSM_NEXT(wctype_l), locale),
                                  locale);
}
wint_t towctrans(wint_t letter, wctrans_t map) noexcept {
  return EDGEDSM_NEXT(towctrans)(letter, own_descriptor(map, EDGEDSM_NEXT(wctrans)));
}
wint_t towctrans_l(wint_t letter, wctrans_t map, locale_t locale) noexcept {
  return EDGEDSM_NEXT(towctrans_l)(letter, own_descriptor(map, EDGEDSM_NEXT(wctrans_l), locale),
                                   locale);
}

// The names under which libstdc++ calls them.
// NOLINTBEGIN(bugprone-reserved-identifier)
EDGEDSM_SAME(__newlocale, newlocale);
EDGEDSM_SAME(__duplocale, duplocale);
EDGEDSM_SAME(__freelocale, freelocale);
EDGEDSM_SAME(__wctype_l, wctype_l);
EDGEDSM_SAME(__wctrans_l, wctrans_l);
EDGEDSM_SAME(__iswctype, iswctype);
EDGEDSM_SAME(__iswctype_l, iswctype_l);
EDGEDSM_SAME(__towctrans, towctrans);
EDGEDSM_SAME(__towctrans_l, towctrans_l);
// NOLINTEND(bugprone-reserved-identifier)

}  // extern "C"
}  // namespace edgedsm::distribute
