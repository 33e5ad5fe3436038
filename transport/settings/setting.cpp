#include "multiedge/setting.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <stdexcept>
#include <utility>

namespace multiedge {
namespace {

bool same_letters(std::string_view a, std::string_view b) {
  return std::ranges::equal(
      a, b, [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); });
}

template <class Number>
bool parse_whole(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

bool parse_scaled(std::string_view text, std::int64_t& number) {
  const auto unit = text.empty() ? std::string_view::npos
                                 : std::string_view("KMGT").find(static_cast<char>(
                                       std::toupper(static_cast<unsigned char>(text.back()))));
  if (unit == std::string_view::npos) return parse_whole(text, number);
  return parse_whole(text.substr(0, text.size() - 1), number) &&
         !__builtin_mul_overflow(number, std::int64_t{1} << (10 * (unit + 1)), &number);
}

}  // namespace

Setting::Setting(std::string name, Field field, std::string form, std::string help, Check assign)
    : name_(std::move(name)),
      field_(field),
      form_(std::move(form)),
      help_(std::move(help)),
      assign_(std::move(assign)) {}

Setting Setting::toggle(std::string name, bool& field, std::string help) {
  return {std::move(name), &field, "on|off", std::move(help), [&field](std::string_view text) {
            const auto is = [&](std::string_view word) { return same_letters(text, word); };
            const bool on = is("on") || is("true") || is("yes") || is("1");
            if (!on && !is("off") && !is("false") && !is("no") && !is("0")) {
              throw std::invalid_argument("expected on or off");
            }
            field = on;
          }};
}

Setting Setting::integer(std::string name, std::int64_t& field, std::int64_t least,
                         std::int64_t most, std::string help) {
  return {std::move(name), &field, "N", std::move(help), [=, &field](std::string_view text) {
            std::int64_t number = 0;
            if (!parse_scaled(text, number) || number < least || number > most) {
              throw std::invalid_argument(
                  fmt::format("expected a whole number from {} to {}", least, most));
            }
            field = number;
          }};
}

Setting Setting::real(std::string name, double& field, double least, double most,
                      std::string help) {
  return {
      std::move(name), &field, "X", std::move(help), [=, &field](std::string_view text) {
        double number = 0;
        if (!parse_whole(text, number) || !(number >= least && number <= most)) {
          throw std::invalid_argument(fmt::format("expected a number from {} to {}", least, most));
        }
        field = number;
      }};
}

Setting Setting::choice(std::string name, std::string& field, std::vector<std::string> choices,
                        std::string help) {
  std::string form = fmt::format("{}", fmt::join(choices, "|"));
  return {
      std::move(name), &field, std::move(form), std::move(help),
      [&field, choices = std::move(choices)](std::string_view text) {
        const auto found = std::ranges::find_if(
            choices, [&](const std::string& choice) { return same_letters(text, choice); });
        if (found == choices.end()) {
          throw std::invalid_argument(fmt::format("expected one of {}", fmt::join(choices, ", ")));
        }
        field = *found;
      }};
}

Setting Setting::text(std::string name, std::string& field, std::string help, Check check) {
  return {std::move(name), &field, "TEXT", std::move(help),
          [&field, check = std::move(check)](std::string_view text) {
            if (check) check(text);
            field = text;
          }};
}

Setting Setting::also(Check check) && {
  assign_ = [first = std::move(assign_), check = std::move(check)](std::string_view text) {
    first(text);
    check(text);
  };
  return std::move(*this);
}

std::string Setting::variable() const {
  std::string variable = "EDGEDSM_";
  for (const unsigned char letter : name_) {
    variable += letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
  }
  return variable;
}

Setting::Value Setting::value() const {
  return std::visit([](const auto* field) { return Value(*field); }, field_);
}

std::string Setting::written() const {
  if (const auto* toggle = std::get_if<bool*>(&field_)) return **toggle ? "on" : "off";
  return std::visit([](const auto* field) { return fmt::to_string(*field); }, field_);
}

void Setting::set(std::string_view written) const {
  try {
    assign_(written);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("--{} '{}': {}", name_, written, error.what()));
  }
}

std::vector<std::string_view> comma_separated(std::string_view list) {
  std::vector<std::string_view> items;
  for (auto comma = list.find(','); comma != std::string_view::npos; comma = list.find(',')) {
    items.push_back(list.substr(0, comma));
    list.remove_prefix(comma + 1);
  }
  items.push_back(list);
  return items;
}

void read_environment(std::span<const Setting> settings) {
  for (const Setting& setting : settings) {
    const char* written = std::getenv(setting.variable().c_str());
    if (written == nullptr) continue;
    try {
      setting.set(written);
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(fmt::format("{} (from {})", error.what(), setting.variable()));
    }
  }
}

}  // namespace multiedge
