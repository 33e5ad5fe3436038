/* Numerical and storage libraries as Debian ships them, used from threads on every node. */
#include <cblas.h>
#include <complex.h>
#include <fftw3.h>
#include <gsl/gsl_errno.h>
#include <gsl/gsl_rng.h>
#include <gsl/gsl_sf_log.h>
#include <hdf5.h>
#include <lapacke.h>
#include <math.h>
#include <mpfr.h>
#include <openssl/evp.h>
#include <sqlite3.h>
#include <unistd.h>
#include <zlib.h>

#include "../threads/cases.h"

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static mpz_t factorials[threads];
static void use_gmp(int number) {
  mpf_t value;
  mpf_init(value);
  CHECK(mpf_get_prec(value) >= 1024);
  mpz_fac_ui(factorials[number], 1000 + number);
}
static void gmp(void) {
  mpf_set_default_prec(1024);
  for (int at = 0; at < threads; ++at) mpz_init(factorials[at]);
  in_threads(use_gmp);
  mpz_divexact(factorials[3], factorials[3], factorials[0]);
  CHECK(mpz_get_ui(factorials[3]) == 1001UL * 1002 * 1003);
}

/* MPFR's defaults and caches are thread-local. */
static void use_mpfr(int number) {
  CHECK(mpfr_get_default_prec() == 53);
  mpfr_set_default_prec(200 + number);
  mpfr_t pi;
  mpfr_init(pi);
  mpfr_const_pi(pi, MPFR_RNDN);
  char digits[64];
  mpfr_snprintf(digits, sizeof digits, "%.30Rf", pi);
  CHECK(strcmp(digits, "3.141592653589793238462643383280") == 0);
}
static void mpfr(void) {
  in_threads(use_mpfr);
  in_threads(use_mpfr);
}

static int complaints;
static void note_complaint(const char* reason, const char* file, int line, int error) {
  (void)reason, (void)file, (void)line;
  __sync_fetch_and_add(&complaints, error == GSL_EDOM);
}
static void use_gsl(int number) {
  gsl_sf_result result;
  CHECK(gsl_sf_log_e(-1.0 - number, &result) == GSL_EDOM);
  CHECK(strcmp(gsl_rng_name(gsl_rng_alloc(gsl_rng_default)), "taus") == 0);
}
static void gsl(void) {
  gsl_set_error_handler(note_complaint);
  gsl_rng_default = gsl_rng_taus;
  in_threads(use_gsl);
  CHECK(complaints == threads);
}

enum { points = 360 };
static fftw_plan plans[threads];
static fftw_complex* signals[threads];
static void plan_fft(int number) {
  signals[number] = fftw_alloc_complex(points);
  pthread_mutex_lock(&turn);
  plans[number] =
      fftw_plan_dft_1d(points, signals[number], signals[number], FFTW_FORWARD, FFTW_ESTIMATE);
  pthread_mutex_unlock(&turn);
}
static void run_fft(int number) {
  const int other = (number + 1) % threads;
  fftw_complex* const signal = signals[other];
  for (int at = 0; at < points; ++at) signal[at] = cexp(2 * M_PI * I * other * at / points);
  fftw_execute(plans[other]);
  for (int at = 0; at < points; ++at) CHECK(cabs(signal[at] - (at == other ? points : 0)) < 1e-9);
}
static void fftw(void) {
  in_threads(plan_fft);
  in_threads(run_fft);
}

static void solve(int number) {
  enum { order = 120 };
  double* const matrix = malloc(sizeof(double[order][order]));
  double* const square = malloc(sizeof(double[order][order]));
  double right[order] = {0};
  lapack_int pivots[order];
  for (int at = 0; at < order * order; ++at)
    matrix[at] = at % (order + 1) == 0 ? order + number : 1;
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, order, order, order, 1, matrix, order,
              matrix, order, 0, square, order);
  for (int at = 0; at < order; ++at) right[at] = pow(2 * order - 1 + number, 2);
  CHECK(LAPACKE_dgesv(LAPACK_ROW_MAJOR, order, 1, square, order, pivots, right, 1) == 0);
  for (int at = 0; at < order; ++at) CHECK(fabs(right[at] - 1) < 1e-9);
  free(matrix);
  free(square);
}
static void lapack(void) {
  openblas_set_num_threads(3);
  CHECK(openblas_get_num_threads() == (edsm_nodes() == 1 ? 3 : 1));
  in_threads(solve);
}

static sqlite3* database;
static void insert_rows(int number) {
  sqlite3* own = NULL;
  CHECK(sqlite3_open("rows.db", &own) == SQLITE_OK);
  sqlite3_busy_timeout(own, for_ever_ms);
  char* const statement = sqlite3_mprintf("insert into rows values (%d)", number + 1);
  CHECK(sqlite3_exec(database, statement, NULL, NULL, NULL) == SQLITE_OK);
  CHECK(sqlite3_exec(own, statement, NULL, NULL, NULL) == SQLITE_OK);
  CHECK(sqlite3_close(own) == SQLITE_OK);
}
static void sqlite(void) {
  CHECK(sqlite3_open("rows.db", &database) == SQLITE_OK);
  sqlite3_busy_timeout(database, for_ever_ms);
  CHECK(sqlite3_exec(database, "create table rows (value)", NULL, NULL, NULL) == SQLITE_OK);
  in_threads(insert_rows);
  sqlite3_stmt* query = NULL;
  sqlite3_prepare_v2(database, "select sum(value) from rows", -1, &query, NULL);
  CHECK(sqlite3_step(query) == SQLITE_ROW && sqlite3_column_int(query, 0) == 20);
}

static hid_t file;
static void write_set(int number) {
  const int values[] = {number, 2 * number};
  const hsize_t size = 2;
  const char name[] = {(char)('a' + number), 0};
  pthread_mutex_lock(&turn);
  const hid_t set = H5Dcreate2(file, name, H5T_NATIVE_INT, H5Screate_simple(1, &size, NULL),
                               H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  CHECK(H5Dwrite(set, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
  CHECK(H5Dclose(set) >= 0);
  pthread_mutex_unlock(&turn);
}
static void hdf5(void) {
  file = H5Fcreate("sets.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
  in_threads(write_set);
  CHECK(H5Fclose(file) >= 0);
  int values[2] = {0};
  const hid_t set = H5Dopen2(H5Fopen("sets.h5", H5F_ACC_RDONLY, H5P_DEFAULT), "d", H5P_DEFAULT);
  CHECK(H5Dread(set, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
  CHECK(values[0] == 3 && values[1] == 6);
}

static gzFile packed;
static void pack(int number) {
  pthread_mutex_lock(&turn);
  CHECK(gzprintf(packed, "%d\n", number) == 2);
  pthread_mutex_unlock(&turn);
}
static void zlib(void) {
  packed = gzopen("numbers.gz", "w");
  in_threads(pack);
  CHECK(gzclose(packed) == Z_OK);
  char text[16] = "";
  CHECK(gzread(gzopen("numbers.gz", "r"), text, sizeof text) == 2 * threads);
  CHECK(text[0] + text[2] + text[4] + text[6] == '0' + '1' + '2' + '3');
}

static EVP_MD_CTX* digest;
static void add_letter(int number) {
  pthread_mutex_lock(&turn);
  CHECK(EVP_DigestUpdate(digest, "a", number != 0) == 1);
  pthread_mutex_unlock(&turn);
}
static void openssl(void) {
  unsigned char whole[EVP_MAX_MD_SIZE];
  unsigned char joined[EVP_MAX_MD_SIZE];
  digest = EVP_MD_CTX_new();
  CHECK(EVP_DigestInit(digest, EVP_sha256()) == 1);
  in_threads(add_letter);
  CHECK(EVP_DigestFinal(digest, joined, NULL) == 1);
  CHECK(EVP_Digest("aaa", 3, whole, NULL, EVP_sha256(), NULL) == 1 &&
        memcmp(whole, joined, 32) == 0);
}

int main(int argc, char** argv) {
  static const struct Case cases[] = {CASE(gmp),     CASE(mpfr),   CASE(gsl),  CASE(fftw),
                                      CASE(lapack),  CASE(sqlite), CASE(hdf5), CASE(zlib),
                                      CASE(openssl), {NULL, NULL}};
  CHECK(chdir(getenv("FOLDER")) == 0);
  return run_cases(argc, argv, cases);
}
