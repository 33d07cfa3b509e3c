// Package quant defines the formats in which GGUF stores weights, and multiplies by them without expanding them.
package quant

import "fmt"

// Format is a way to store a row of weights, numbered as GGUF numbers it.
type Format uint32

// The formats that edged reads.
const (
	F32  Format = 0
	F16  Format = 1
	Q4_0 Format = 2
	Q4_1 Format = 3
	Q5_0 Format = 6
	Q5_1 Format = 7
	Q8_0 Format = 8
	Q2_K Format = 10
	Q3_K Format = 11
	Q4_K Format = 12
	Q5_K Format = 13
	Q6_K Format = 14
	BF16 Format = 30
)

// Formats lists them all.
var Formats = []Format{F32, F16, BF16, Q8_0, Q4_0, Q4_1, Q5_0, Q5_1, Q2_K, Q3_K, Q4_K, Q5_K, Q6_K}

type layout struct {
	name           string
	weights, bytes int // in a block
	bits, zero     int // of a code, and the code that means zero
	unpack         func(b *Block, data []byte)
}

var layouts = [...]layout{
	F32:  {"F32", 1, 4, 32, 0, nil},
	F16:  {"F16", 1, 2, 16, 0, nil},
	BF16: {"BF16", 1, 2, 16, 0, nil},
	Q8_0: {"Q8_0", 32, 34, 8, 128, (*Block).unpackQ80},
	Q4_0: {"Q4_0", 32, 18, 4, 8, (*Block).unpackQ40},
	Q4_1: {"Q4_1", 32, 20, 4, 0, (*Block).unpackQ41},
	Q5_0: {"Q5_0", 32, 22, 5, 16, (*Block).unpackQ50},
	Q5_1: {"Q5_1", 32, 24, 5, 0, (*Block).unpackQ51},
	Q2_K: {"Q2_K", 256, 84, 2, 0, (*Block).unpackQ2K},
	Q3_K: {"Q3_K", 256, 110, 3, 4, (*Block).unpackQ3K},
	Q4_K: {"Q4_K", 256, 144, 4, 0, (*Block).unpackQ4K},
	Q5_K: {"Q5_K", 256, 176, 5, 0, (*Block).unpackQ5K},
	Q6_K: {"Q6_K", 256, 210, 6, 32, (*Block).unpackQ6K},
}

// otherNames lets a refusal say what it refuses.
var otherNames = map[Format]string{
	9: "Q8_1", 15: "Q8_K", 16: "IQ2_XXS", 17: "IQ2_XS", 18: "IQ3_XXS", 19: "IQ1_S", 20: "IQ4_NL", 21: "IQ3_S", 22: "IQ2_S", 23: "IQ4_XS",
	24: "I8", 25: "I16", 26: "I32", 27: "I64", 28: "F64", 29: "IQ1_M", 34: "TQ1_0", 35: "TQ2_0", 39: "MXFP4", 40: "NVFP4",
}

// Supported reports whether edged reads f. The other methods, but for String, need that it does.
func (f Format) Supported() bool { return f < Format(len(layouts)) && layouts[f].name != "" }

func (f Format) String() string {
	if f.Supported() {
		return layouts[f].name
	}
	if name, ok := otherNames[f]; ok {
		return name
	}
	return fmt.Sprintf("number %d", uint32(f))
}

// IsFloat reports whether each weight stands alone, with no scale.
func (f Format) IsFloat() bool { return layouts[f].weights == 1 }

// BlockWeights returns how many weights are stored together. A row is a whole number of blocks.
func (f Format) BlockWeights() int { return layouts[f].weights }

// Bytes returns the size of so many weights.
func (f Format) Bytes(weights int) int { return weights / layouts[f].weights * layouts[f].bytes }

// Bits returns the width of one code.
func (f Format) Bits() int { return layouts[f].bits }

// Zero returns what is taken from each code before it is scaled.
func (f Format) Zero() int { return layouts[f].zero }
