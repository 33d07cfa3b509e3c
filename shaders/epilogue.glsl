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

// GLSL leaves pow undefined unless the base is positive.
vec4 power(vec4 x, vec4 y) {
    vec4 size = mix(pow(abs(x), y), mix(vec4(0), vec4(INFINITY), lessThan(y, vec4(0))), equal(x, vec4(0)));
    vec4 ofNegative = mix(vec4(uintBitsToFloat(0x7FC00000u)), 1.0 - 4.0 * fract(y / 2.0), equal(y, floor(y)));
    return mix(mix(size, size * ofNegative, lessThan(x, vec4(0))), vec4(1), equal(y, vec4(0)));
}

// Vulkan's sine and cosine are accurate only between -π and π. The first part of 2π has so few bits that its multiples are exact.
vec4 principalAngle(vec4 x) {
    vec4 turns = roundEven(x * 0.159154943);
    precise vec4 angle = (x - turns * 6.28125) - turns * 0.00193530718;
    return angle;
}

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
    FUNCTION(ELU, mix(x, a * (exp(x) - 1.0), lessThan(x, vec4(0))))
    FUNCTION(SIGMOID, sigmoid(x))
    FUNCTION(TANH, safeTanh(x))
    FUNCTION(SOFTPLUS, softplus(x))
    FUNCTION(SILU, x * sigmoid(x))
    FUNCTION(HARD_SWISH, x * clamp(x / 6.0 + 0.5, 0.0, 1.0))
    FUNCTION(MISH, x * safeTanh(softplus(x)))
    FUNCTION(GELU, max(x, 0.0) - 0.5 * abs(x) * erfTail(x * 0.707106781))
    FUNCTION(GELU_TANH, x * sigmoid(1.595769122 * (x + 0.044715 * x * x * x)))
    FUNCTION(ERF, erf(x))
    FUNCTION(EXP, exp(x))
    FUNCTION(LOG, log(x))
    FUNCTION(SQRT, sqrt(x))
    FUNCTION(RECIPROCAL, 1.0 / x)
    FUNCTION(ABS, abs(x))
    FUNCTION(SIGN, sign(x))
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
