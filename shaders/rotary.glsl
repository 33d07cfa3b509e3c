// The cosine and sine at a position. Whole turns are taken off first, since sin and cos are only accurate near zero.
vec2 turned(float position, float frequency) {
    float turns = position * frequency * 0.15915494309;
    float angle = (turns - round(turns)) * 6.28318530718;
    return vec2(cos(angle), sin(angle));
}
