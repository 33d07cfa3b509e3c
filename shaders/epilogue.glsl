// The functions of ops.Activation, and the list of them that ends a kernel.
const int RESIDUAL = 1, CLAMP = 2, AFFINE = 3, DIVIDE = 4, QUANTIZE = 5, POWER = 6, LEAKY_RELU = 7, ELU = 8, SIGMOID = 9, TANH = 10,
    SOFTPLUS = 11, SILU = 12, HARD_SWISH = 13, MISH = 14, GELU = 15, GELU_TANH = 16, ERF = 17, EXP = 18, LOG = 19, SQRT = 20,
    RECIPROCAL = 21, ABS = 22, SIGN = 23, FLOOR = 24, CEIL = 25, ROUND = 26, SIN = 27, COS = 28, TRUNCATE = 29;

// A bit for each function in use, so that a driver drops the others before it unrolls anything.
layout(constant_id = 34) const int FUNCTIONS = 0;
layout(constant_id = 35) const int EPILOGUE_STEPS = 0;
#define DECLARE_STEP(i) \
    layout(constant_id = 36 + 4 * i) const int KIND_##i = 0; \
    layout(constant_id = 37 + 4 * i) const float A_##i = 0.0; \
    layout(constant_id = 38 + 4 * i) const float B_##i = 0.0; \
    layout(constant_id = 39 + 4 * i) const float C_##i = 0.0;
DECLARE_STEP(0) DECLARE_STEP(1) DECLARE_STEP(2) DECLARE_STEP(3) DECLARE_STEP(4) DECLARE_STEP(5)
#define OF_STEP(name, i) (i == 0 ? name##0 : i == 1 ? name##1 : i == 2 ? name##2 : i == 3 ? name##3 : i == 4 ? name##4 : name##5)
#define USES(function) ((FUNCTIONS & (1 << function)) != 0)

// GPUs drop a NaN in min and max, which would turn a broken result into a plausible one.
vec4 within(vec4 x, float low, float high) { return mix(min(max(x, low), high), x, isnan(x)); }

vec4 leadingBits(vec4 x) { return uintBitsToFloat(floatBitsToUint(x) & 0xFFFFF000u); }

// A GPU's quotient may be a bit or two off, which a floor or a rounding after it would magnify.
// Products of 12-bit halves are exact, so this finds the remainder, and corrects by it.
vec4 divide(vec4 a, vec4 b) {
    vec4 q = a / b, qHigh = leadingBits(q), bHigh = leadingBits(b);
    precise vec4 remainder = a - qHigh * bHigh - qHigh * (b - bHigh) - (q - qHigh) * bHigh - (q - qHigh) * (b - bHigh);
    precise vec4 better = q + remainder / b;
    return mix(better, q, isnan(better));
}

vec4 sigmoid(vec4 x) { return 1.0 / (1.0 + exp(-x)); }

// Drivers compute tanh from exp, which overflows.
vec4 safeTanh(vec4 x) { return mix(tanh(within(x, -15.0, 15.0)), x - x * x * x / 3.0, lessThan(abs(x), vec4(0.03))); }

vec4 softplus(vec4 x) {
    vec4 e = exp(-abs(x));
    return max(x, 0.0) + mix(log(1.0 + e), e * (1.0 - e * (0.5 - e / 3.0)), lessThan(e, vec4(0.02)));
}

// 1 - erf(|x|), by Abramowitz and Stegun's formula 7.1.26.
vec4 erfTail(vec4 x) {
    vec4 t = 1.0 / (1.0 + 0.3275911 * abs(x));
    return t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429)))) * exp(-x * x);
}

vec4 erf(vec4 x) {
    vec4 series = 1.128379167 * x * (1.0 - x * x * (1.0 / 3.0 - x * x / 10.0));
    return mix(sign(x) * (1.0 - erfTail(x)), series, lessThan(abs(x), vec4(0.1)));
}

// GLSL leaves pow undefined unless the base is positive, and drivers also guess at infinities.
vec4 power(vec4 x, vec4 y) {
    const vec4 NOT_A_NUMBER = vec4(uintBitsToFloat(0x7FC00000u));
    vec4 limit = mix(vec4(0), vec4(INFINITY), equal(greaterThan(abs(x), vec4(1)), greaterThan(y, vec4(0))));
    vec4 size = mix(mix(mix(pow(abs(x), y), limit, equal(x, vec4(0))), limit, isinf(x)), limit, isinf(y));
    size = mix(size, vec4(1), equal(abs(x), vec4(1)));
    vec4 ofOdd = mix(size, -size, lessThan(floatBitsToInt(x), ivec4(0)));
    vec4 ofFraction = mix(mix(size, NOT_A_NUMBER, lessThan(x, vec4(0))), size, isinf(x));
    vec4 result = mix(ofFraction, mix(size, ofOdd, equal(fract(y / 2.0), vec4(0.5))), equal(y, floor(y)));
    result = mix(mix(result, vec4(1), equal(x, vec4(1))), vec4(1), equal(y, vec4(0)));
    result = mix(result, mix(NOT_A_NUMBER, vec4(1), equal(floatBitsToInt(y) << 1, ivec4(0))), isnan(x));
    return mix(result, mix(NOT_A_NUMBER, vec4(1), equal(floatBitsToInt(x), floatBitsToInt(vec4(1)))), isnan(y));
}

// Payne and Hanek's reduction: only the 64 bits of 1/2π that follow x's last bit decide what part of a turn is left.
float principalOfLargeAngle(float x) {
    const uint TURN[7] = uint[](0u, 0x28BE60DBu, 0x9391054Au, 0x7F09D5F4u, 0x7D4D3770u, 0x36D8A566u, 0x4F10E410u);
    uint bits = floatBitsToUint(abs(x)), digits = bits & 0x7FFFFFu | 0x800000u;
    uint first = clamp(bits >> 23, 118u, 254u) - 118u, word = first / 32u, shift = first % 32u;
    uint high = TURN[word] << shift | TURN[word + 1u] >> 1 >> (31u - shift);
    uint low = TURN[word + 1u] << shift | TURN[word + 2u] >> 1 >> (31u - shift);
    uint carry, unused;
    umulExtended(digits, low, carry, unused);
    return isinf(x) ? uintBitsToFloat(0x7FC00000u) : sign(x) * float(int(digits * high + carry)) * (6.283185307 / 4294967296.0);
}

// Vulkan's sine and cosine are accurate only between -π and π. The first part of 2π has so few bits that its multiples are exact.
vec4 principalAngle(vec4 x) {
    vec4 turns = roundEven(x * 0.159154943);
    precise vec4 angle = (x - turns * 6.28125) - turns * 0.00193530718;
    for (int lane = 0; lane < 4; lane++) {
        if (abs(x[lane]) > 4096.0) angle[lane] = principalOfLargeAngle(x[lane]);
    }
    return angle;
}

// exp(x) - 1, which near zero would lose its digits.
vec4 expLessOne(vec4 x) { return mix(exp(x) - 1.0, x * (1.0 + x * (0.5 + x * (1.0 / 6.0 + x / 24.0))), lessThan(abs(x), vec4(0.05))); }

#define FUNCTION(name, value) if (USES(name) && kind == name) return value;

// These make up the long epilogues of quantised layers.
const int SIMPLE_FUNCTIONS = 1 << RESIDUAL | 1 << CLAMP | 1 << AFFINE | 1 << QUANTIZE;

vec4 activateSimply(int kind, float a, float b, float c, vec4 x, vec4 residual) {
    FUNCTION(RESIDUAL, x + residual)
    FUNCTION(CLAMP, within(x, a, b))
    FUNCTION(AFFINE, a * x + b)
    FUNCTION(QUANTIZE, clamp(roundEven(x / a), b, c))
    return x;
}

vec4 activate(int kind, float a, float b, float c, vec4 x, vec4 residual) {
    FUNCTION(DIVIDE, divide(x, vec4(a)))
    FUNCTION(POWER, a == 2.0 ? x * x : a == 3.0 ? x * x * x : power(x, vec4(a)))
    FUNCTION(LEAKY_RELU, mix(x, a * x, lessThan(x, vec4(0))))
    FUNCTION(ELU, mix(x, a * expLessOne(x), lessThan(x, vec4(0))))
    FUNCTION(SIGMOID, sigmoid(x))
    FUNCTION(TANH, safeTanh(x))
    FUNCTION(SOFTPLUS, softplus(x))
    FUNCTION(SILU, x * sigmoid(x))
    FUNCTION(HARD_SWISH, x * clamp(x / 6.0 + 0.5, 0.0, 1.0))
    FUNCTION(MISH, x * safeTanh(softplus(x)))
    FUNCTION(GELU, max(x, 0.0) - 0.5 * min(abs(x), 20.0) * erfTail(x * 0.707106781))
    FUNCTION(GELU_TANH, x * sigmoid(1.595769122 * (x + 0.044715 * x * x * x)))
    FUNCTION(ERF, erf(x))
    FUNCTION(EXP, exp(x))
    FUNCTION(LOG, log(x))
    FUNCTION(SQRT, sqrt(x))
    FUNCTION(RECIPROCAL, 1.0 / x)
    FUNCTION(ABS, abs(x))
    FUNCTION(SIGN, mix(sign(x), x, isnan(x)))
    FUNCTION(FLOOR, floor(x))
    FUNCTION(CEIL, ceil(x))
    FUNCTION(ROUND, roundEven(x))
    FUNCTION(SIN, sin(principalAngle(x)))
    FUNCTION(COS, cos(principalAngle(x)))
    FUNCTION(TRUNCATE, trunc(x))
    return activateSimply(kind, a, b, c, x, residual);
}

vec4 epilogue(vec4 x, vec4 residual) {
    if ((FUNCTIONS & ~SIMPLE_FUNCTIONS) == 0) { // written out, since drivers stop unrolling a long loop inside others
#define SIMPLE_STEP(i) if (EPILOGUE_STEPS > i) x = activateSimply(KIND_##i, A_##i, B_##i, C_##i, x, residual);
        SIMPLE_STEP(0) SIMPLE_STEP(1) SIMPLE_STEP(2) SIMPLE_STEP(3) SIMPLE_STEP(4) SIMPLE_STEP(5)
        return x;
    }
    [[unroll]] for (int i = 0; i < EPILOGUE_STEPS; i++) {
        x = activate(OF_STEP(KIND_, i), OF_STEP(A_, i), OF_STEP(B_, i), OF_STEP(C_, i), x, residual);
    }
    return x;
}
