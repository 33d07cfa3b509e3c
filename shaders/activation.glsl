// Numbered as ops.ActivationKind.
const int CLAMP = 1, SIGMOID = 2, EXP = 3;

layout(constant_id = 1) const int ACTIVATION = 0;
layout(constant_id = 2) const float CLAMP_MIN = 0.0;
layout(constant_id = 3) const float CLAMP_MAX = 0.0;

vec4 activate(vec4 v) {
    // GPUs drop a NaN in min and max, which would turn a broken result into a plausible one.
    if (ACTIVATION == CLAMP) return mix(min(max(v, CLAMP_MIN), CLAMP_MAX), v, isnan(v));
    if (ACTIVATION == SIGMOID) return 1.0 / (1.0 + exp(-v));
    if (ACTIVATION == EXP) return exp(v);
    return v;
}
