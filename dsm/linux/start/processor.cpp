#include "linux/start/processor.hpp"

#if defined(__x86_64__)
// The last of these headers may use C's name for the type, which Clang does not know in C++.
#include <stdbool.h>  // NOLINT(modernize-deprecated-headers)
#ifndef _Bool
#define _Bool bool  // NOLINT(bugprone-reserved-identifier)
#endif
#include <sys/platform/x86.h>
#else
#include <sys/prctl.h>
#endif

#include <array>
#include <fstream>
#include <iterator>
#include <sstream>
#include <stdexcept>

namespace edgedsm {

#if defined(__x86_64__)
namespace {

struct Feature {
  const char* name;
  unsigned index;
};

#define FEATURE(name) \
  Feature { #name, x86_cpu_##name }
/// glibc.cpu.hwcaps can hide each of these.
constexpr std::array c_library_features{
    FEATURE(SSSE3),    FEATURE(SSE4_1),   FEATURE(SSE4_2),   FEATURE(POPCNT),   FEATURE(MOVBE),
    FEATURE(LZCNT),    FEATURE(BMI1),     FEATURE(BMI2),     FEATURE(AVX),      FEATURE(AVX2),
    FEATURE(FMA),      FEATURE(FMA4),     FEATURE(RTM),      FEATURE(AVX512F),  FEATURE(AVX512CD),
    FEATURE(AVX512BW), FEATURE(AVX512DQ), FEATURE(AVX512VL), FEATURE(AVX512ER), FEATURE(AVX512PF)};
/// The other instructions that compute. Those that only the kernel uses are left out.
constexpr std::array other_features{FEATURE(SSE3),
                                    FEATURE(SSE4A),
                                    FEATURE(XOP),
                                    FEATURE(TBM),
                                    FEATURE(F16C),
                                    FEATURE(ADX),
                                    FEATURE(CMPXCHG16B),
                                    FEATURE(RDRAND),
                                    FEATURE(RDSEED),
                                    FEATURE(AES),
                                    FEATURE(VAES),
                                    FEATURE(SHA),
                                    FEATURE(GFNI),
                                    FEATURE(PCLMULQDQ),
                                    FEATURE(VPCLMULQDQ),
                                    FEATURE(AVX_VNNI),
                                    FEATURE(AVX512_IFMA),
                                    FEATURE(AVX512_VBMI),
                                    FEATURE(AVX512_VBMI2),
                                    FEATURE(AVX512_VNNI),
                                    FEATURE(AVX512_BITALG),
                                    FEATURE(AVX512_VPOPCNTDQ),
                                    FEATURE(AVX512_BF16),
                                    FEATURE(AVX512_FP16),
                                    FEATURE(AVX512_VP2INTERSECT),
                                    FEATURE(AMX_TILE),
                                    FEATURE(AMX_INT8),
                                    FEATURE(AMX_BF16)};
#undef FEATURE

Features those_of(const auto& features, bool (*holds)(unsigned)) {
  Features found;
  for (const Feature& feature : features) {
    if (holds(feature.index)) found.emplace(feature.name);
  }
  return found;
}

}  // namespace

Features features_of_processor() {
  Features found = those_of(c_library_features, x86_cpu_present);
  found.merge(those_of(other_features, x86_cpu_present));
  return found;
}

Features features_of_c_library() { return those_of(c_library_features, x86_cpu_active); }

std::string tunable_for_only(const Features& features) {
  std::string hidden;
  for (const Feature& feature : c_library_features) {
    if (!features.contains(feature.name)) hidden.append(",-").append(feature.name);
  }
  // glibc derives this preference from AVX2 before it reads the setting, and `memcpy` goes by it
  // alone.
  if (!features.contains("AVX2")) hidden += ",-AVX_Fast_Unaligned_Load";
  return "glibc.cpu.hwcaps=" + hidden.erase(0, 1);
}

#else

Features features_of_processor() {
  std::ifstream lines("/proc/cpuinfo");
  std::string line;
  while (std::getline(lines, line) && !line.starts_with("Features")) {
  }
  if (!lines) throw std::runtime_error("/proc/cpuinfo does not list the processor's features");
  std::istringstream words(line.substr(line.find(':') + 1));
  Features found{std::istream_iterator<std::string>(words), {}};
  // A timer and guards against attacks, which no code needs in order to run.
  for (const char* name : {"evtstrm", "ssbs", "bti", "paca", "pacg"}) found.erase(name);
  if (found.contains("sve")) {
    found.insert("sve" + std::to_string(8 * (prctl(PR_SVE_GET_VL) & PR_SVE_VL_LEN_MASK)));
  }
  return found;
}

Features features_of_c_library() {
  Features found = features_of_processor();
  std::erase_if(found, [](const std::string& name) { return name != "sve" && name != "mops"; });
  return found;
}

std::string tunable_for_only(const Features& /*features*/) { return {}; }

#endif

}  // namespace edgedsm
