// Dense blocks, and the product in which LU and Cholesky spend their time.
#pragma once

#include <cstdint>

namespace splash {

/// A view of a column-major matrix whose columns lie `stride` elements apart.
struct Dense {
  double* data = nullptr;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t stride = 0;

  double* column(std::int64_t index) const { return data + index * stride; }
  double& operator()(std::int64_t row, std::int64_t index) const { return column(index)[row]; }
  /// `count` rows from `first` on.
  Dense band(std::int64_t first, std::int64_t count) const {
    return {data + first, count, columns, stride};
  }
};

/// target -= left * right. `target` overlaps neither.
void subtract_product(const Dense& target, const Dense& left, const Dense& right);
/// target -= left * transpose(right). `target` overlaps neither.
void subtract_product_transposed(const Dense& target, const Dense& left, const Dense& right);

/// target -= multiple * source, for `count` elements.
inline void subtract_multiple(double* __restrict target, const double* __restrict source,
                              double multiple, std::int64_t count) {
  for (std::int64_t index = 0; index < count; ++index) target[index] -= multiple * source[index];
}

}  // namespace splash
