package quant

import "golang.org/x/sys/cpu"

// supported lists the sets that this processor runs, the best first. A Raspberry Pi 5 has SDOT, and a Pi 4 does not.
func supported() []*routines {
	neon := routines{
		name: "neon",
		products: [len(layouts)]func(call){
			F32: neonF32, F16: neonF16, BF16: neonBF16,
			Q8_0: neonQ80, Q4_0: neonQ40, Q4_1: neonQ41, Q5_0: neonQ50, Q5_1: neonQ51,
			Q2_K: neonQ2K, Q3_K: neonQ3K, Q4_K: neonQ4K, Q5_K: neonQ5K, Q6_K: neonQ6K,
		},
		scoreBytes: neonScoreBytes, blendHalves: neonBlendHalves, blendBytes: neonBlendBytes,
	}
	if !cpu.ARM64.HasASIMDDP {
		return []*routines{&neon, {name: "go"}}
	}
	sdot := neon
	sdot.name, sdot.products = "sdot", [len(layouts)]func(call){
		F32: neonF32, F16: neonF16, BF16: neonBF16,
		Q8_0: sdotQ80, Q4_0: sdotQ40, Q4_1: sdotQ41, Q5_0: sdotQ50, Q5_1: sdotQ51,
		Q2_K: sdotQ2K, Q3_K: sdotQ3K, Q4_K: sdotQ4K, Q5_K: sdotQ5K, Q6_K: sdotQ6K,
	}
	return []*routines{&sdot, &neon, {name: "go"}}
}

func neonF32(c call)
func neonF16(c call)
func neonBF16(c call)
func neonQ80(c call)
func neonQ40(c call)
func neonQ41(c call)
func neonQ50(c call)
func neonQ51(c call)
func neonQ2K(c call)
func neonQ3K(c call)
func neonQ4K(c call)
func neonQ5K(c call)
func neonQ6K(c call)
func neonScoreBytes(c call)
func neonBlendHalves(c call)
func neonBlendBytes(c call)

func sdotQ80(c call)
func sdotQ40(c call)
func sdotQ41(c call)
func sdotQ50(c call)
func sdotQ51(c call)
func sdotQ2K(c call)
func sdotQ3K(c call)
func sdotQ4K(c call)
func sdotQ5K(c call)
func sdotQ6K(c call)
