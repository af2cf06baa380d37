/* Defines a routine that uses wide vector instructions if the processor has them. It asks at each call: a
   choice made as the program loads would run before a sanitizer or a static library is ready. */
#if defined(__x86_64__) && defined(__linux__) && (__GNUC__ >= 8 || __clang_major__ >= 8)
#define NAME_WIDE(routine, parameters, arguments) \
    __attribute__((target("avx2,fma"), flatten)) static void routine##_wide parameters \
    { routine##_plain arguments; } \
    static void routine parameters { \
        if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) routine##_wide arguments; \
        else routine##_plain arguments; \
    }
#else
#define NAME_WIDE(routine, parameters, arguments) static void routine parameters { routine##_plain arguments; }
#endif

/* y = a t, for each of the batches. Several sums are kept going at once, which is much faster than one. */
static void NAME_product_plain(
    double *y, const double *a, const double *t, int batches, int rows, int inner, int columns)
{
    for (int batch = 0; batch < batches; batch++, t += inner * columns)
        for (int row = 0; row < rows; row++, a += inner, y += columns) {
            for (int next = 0; columns >= 8 && next < columns; next += 8) {
                const int i = next + 8 <= columns ? next : columns - 8;
                const double *u = t + i;
                double first[4] = {0}, second[4] = {0};
                for (int k = 0; k < inner; k++, u += columns) {
                    for (int j = 0; j < 4; j++) first[j] += a[k] * u[j];
                    for (int j = 0; j < 4; j++) second[j] += a[k] * u[4 + j];
                }
                for (int j = 0; j < 4; j++) y[i + j] = first[j];
                for (int j = 0; j < 4; j++) y[i + 4 + j] = second[j];
            }
            for (int i = 0; columns < 8 && i < columns; i++) {
                double even = 0, odd = inner % 2 ? a[inner - 1] * t[(inner - 1) * columns + i] : 0;
                for (int k = 1; k < inner; k += 2)
                    even += a[k - 1] * t[(k - 1) * columns + i], odd += a[k] * t[k * columns + i];
                y[i] = even + odd;
            }
        }
}
NAME_WIDE(NAME_product, (double *y, const double *a, const double *t, int b, int r, int i, int c), (y, a, t, b, r, i, c))

/* y = exp(y) - less, where `less` is 0 or 1: eight at a time, which libm cannot do. With y = k log 2 + r,
   that is 2^k expm1(r) + (2^k - less), and Taylor's series gives expm1(r) to the last digit or two. */
static void NAME_exp_plain(double *y, int count, double less)
{
    for (; count >= 8; count -= 8, y += 8) {
        union { uint64_t bits[8]; double values[8]; } power;
        int biased[8];
        if (!(fabs(y[0]) + fabs(y[1]) + fabs(y[2]) + fabs(y[3]) < 700 &&
              fabs(y[4]) + fabs(y[5]) + fabs(y[6]) + fabs(y[7]) < 700)) {
            for (int j = 0; j < 8; j++) y[j] = less ? expm1(y[j]) : exp(y[j]);
            continue;
        }
        for (int j = 0; j < 8; j++) biased[j] = (int)(y[j] * 1.4426950408889634 + 1023.5);
        for (int j = 0; j < 8; j++) power.bits[j] = (uint64_t)biased[j] << 52;
        for (int j = 0; j < 8; j++) {
            const double k = biased[j] - 1023;
            const double r = y[j] - k * 0.6931471803691238 - k * 1.9082149292705877e-10, s = r * r;
            const double even = 1. / 2 + s * (1. / 24 + s * (1. / 720 + s * (1. / 40320
                + s * (1. / 3628800 + s * (1. / 479001600)))));
            const double odd = 1. / 6 + s * (1. / 120 + s * (1. / 5040 + s * (1. / 362880
                + s * (1. / 39916800 + s * (1. / 6227020800)))));
            y[j] = power.values[j] * (r + s * (even + r * odd)) + (power.values[j] - less);
        }
    }
    for (; count; count--, y++) *y = less ? expm1(*y) : exp(*y);
}
NAME_WIDE(NAME_exp, (double *y, int count, double less), (y, count, less))
