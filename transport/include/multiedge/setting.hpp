// A run-time setting's one definition, which yields its flag, variable, check, help and record.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace multiedge {

/// Bound to a field, which holds the default until `set` is called and must outlive the setting.
class Setting {
 public:
  using Value = std::variant<bool, std::int64_t, double, std::string>;
  /// Throws `std::invalid_argument` with what is expected.
  using Check = std::function<void(std::string_view)>;

  /// `on` or `off`; also true, false, yes, no, 1 and 0.
  static Setting toggle(std::string name, bool& field, std::string help);
  /// A whole number, which may end in K, M, G or T for powers of 1024.
  static Setting integer(std::string name, std::int64_t& field, std::int64_t least,
                         std::int64_t most, std::string help);
  static Setting real(std::string name, double& field, double least, double most, std::string help);
  /// One of `choices`, in any letter case.
  static Setting choice(std::string name, std::string& field, std::vector<std::string> choices,
                        std::string help);
  static Setting text(std::string name, std::string& field, std::string help, Check check = {});
  /// This setting with one more check, which runs after the field has been set.
  Setting also(Check check) &&;

  /// As in the flag: `link-type` for `--link-type`.
  const std::string& name() const { return name_; }
  /// `EDGEDSM_LINK_TYPE`
  std::string variable() const;
  /// What the value looks like: `N`, `on|off`, `packet|pcap|udp`.
  const std::string& form() const { return form_; }
  const std::string& help() const { return help_; }
  Value value() const;
  /// The value, written so that `set` reads it back.
  std::string written() const;
  /// Throws `std::invalid_argument` naming the flag, the value and what is expected.
  void set(std::string_view written) const;

 private:
  using Field = std::variant<bool*, std::int64_t*, double*, std::string*>;
  Setting(std::string name, Field field, std::string form, std::string help, Check assign);

  std::string name_;
  Field field_;
  std::string form_;
  std::string help_;
  Check assign_;
};

/// The items between the commas of a value, empty ones included. An empty value has one.
std::vector<std::string_view> comma_separated(std::string_view list);

/// Sets each setting whose variable is in the environment.
void read_environment(std::span<const Setting> settings);

}  // namespace multiedge
