package quant

import (
	"sync"

	"github.com/x448/float16"
	"golang.org/x/sys/cpu"
)

// halves has every fp16's value. Looking a block's scale up leaves the vector units to its weights.
var halves [1 << 16]float32

func fillHalves() {
	for bits := range halves {
		halves[bits] = float16.Frombits(uint16(bits)).Float32()
	}
}

// supported lists the sets that this processor runs, the best first. Every processor with AVX2 also converts fp16.
func supported() []*routines {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return []*routines{{name: "go"}}
	}
	return []*routines{{
		name: "avx2", prepare: sync.OnceFunc(fillHalves),
		products: [len(layouts)]func(call){
			F32: avx2F32, F16: avx2F16, BF16: avx2BF16,
			Q8_0: avx2Q80, Q4_0: avx2Q40, Q4_1: avx2Q41, Q5_0: avx2Q50, Q5_1: avx2Q51,
			Q2_K: avx2Q2K, Q3_K: avx2Q3K, Q4_K: avx2Q4K, Q5_K: avx2Q5K, Q6_K: avx2Q6K,
		},
		scoreBytes: avx2ScoreBytes, blendHalves: avx2BlendHalves, blendBytes: avx2BlendBytes, round: avx2Round,
	}, {name: "go"}}
}

func avx2F32(c call)
func avx2F16(c call)
func avx2BF16(c call)
func avx2Q80(c call)
func avx2Q40(c call)
func avx2Q41(c call)
func avx2Q50(c call)
func avx2Q51(c call)
func avx2Q2K(c call)
func avx2Q3K(c call)
func avx2Q4K(c call)
func avx2Q5K(c call)
func avx2Q6K(c call)
func avx2ScoreBytes(c call)
func avx2BlendHalves(c call)
func avx2BlendBytes(c call)
func avx2Round(c call)
