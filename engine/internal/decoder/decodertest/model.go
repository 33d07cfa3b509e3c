// Package decodertest makes language models of seeded random weights, and compares back ends on them.
package decodertest

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/x448/float16"

	"edged/engine/internal/format/gguf"
	"edged/engine/internal/quant"
	"edged/engine/internal/tensor"
)

// Spec describes a model.
type Spec struct {
	Architecture                      string
	Layers, Width, Hidden, Vocabulary int
	Heads, CacheHeads, HeadWidth      int
	// Formats are dealt out to the matrices in turn, a gate sharing with what it gates in
	// even layers. Without any, the model has the mix that llama.cpp calls Q4_K_M.
	Formats []quant.Format
}

// Shapes are those of real models.
var Shapes = map[string]Spec{
	"SmolLM2-135M": {"llama", 30, 576, 1536, 49152, 9, 3, 64, nil},
	"Llama-3.2-1B": {"llama", 16, 2048, 8192, 128256, 32, 8, 64, nil},
}

// File makes the model in memory.
func (s Spec) File() *gguf.File {
	f := &gguf.File{Metadata: map[string]any{"general.architecture": s.Architecture, "tokenizer.ggml.model": "none",
		s.Architecture + ".attention.layer_norm_rms_epsilon": 1e-5}, Tensors: map[string]*quant.Matrix{}}
	for key, size := range map[string]int{"block_count": s.Layers, "embedding_length": s.Width, "feed_forward_length": s.Hidden,
		"vocab_size": s.Vocabulary, "context_length": 8192, "attention.head_count": s.Heads, "attention.head_count_kv": s.CacheHeads,
		"attention.key_length": s.HeadWidth, "attention.value_length": s.HeadWidth} {
		f.Metadata[s.Architecture+"."+key] = int64(size)
	}
	random, dealt := rand.New(rand.NewPCG(1, 2)), 0
	matrix := func(name string, layer, rows, columns int) {
		format := s.mixed(name, layer, columns)
		if s.Formats != nil {
			if !strings.HasSuffix(name, "ffn_up") || layer%2 == 1 {
				dealt++
			}
			format = s.Formats[dealt%len(s.Formats)]
		}
		f.Tensors[name+".weight"] = Matrix(random, format, rows, columns)
	}
	vector := func(name string, length int, around float32) {
		values := make([]float32, length)
		for i := range values {
			values[i] = around + random.Float32() - 0.5
		}
		f.Tensors[name] = &quant.Matrix{Rows: 1, Columns: length, Data: tensor.AsBytes(values)}
	}
	matrix("token_embd", 0, s.Vocabulary, s.Width)
	vector("output_norm.weight", s.Width, 1)
	for layer := range s.Layers {
		block := fmt.Sprintf("blk.%d.", layer)
		for i, heads := range []int{s.Heads, s.CacheHeads, s.CacheHeads} {
			name := block + "attn_" + "qkv"[i:i+1]
			if matrix(name, layer, heads*s.HeadWidth, s.Width); s.Architecture == "qwen2" {
				vector(name+".bias", heads*s.HeadWidth, 0)
			}
		}
		matrix(block+"attn_output", layer, s.Width, s.Heads*s.HeadWidth)
		matrix(block+"ffn_gate", layer, s.Hidden, s.Width)
		matrix(block+"ffn_up", layer, s.Hidden, s.Width)
		matrix(block+"ffn_down", layer, s.Width, s.Hidden)
		vector(block+"attn_norm.weight", s.Width, 1)
		vector(block+"ffn_norm.weight", s.Width, 1)
		if s.Architecture == "qwen3" || s.Architecture == "gemma3" {
			vector(block+"attn_q_norm.weight", s.HeadWidth, 1)
			vector(block+"attn_k_norm.weight", s.HeadWidth, 1)
		}
		if s.Architecture == "gemma3" {
			f.Metadata["gemma3.attention.sliding_window"] = int64(21)
			vector(block+"post_attention_norm.weight", s.Width, 1)
			vector(block+"post_ffw_norm.weight", s.Width, 1)
		}
	}
	return f
}

func (s Spec) mixed(name string, layer, columns int) quant.Format {
	eighth, formats := s.Layers/8, [2]quant.Format{quant.Q4_K, quant.Q6_K}
	if columns%quant.Q4_K.BlockWeights() != 0 {
		formats = [2]quant.Format{quant.Q5_0, quant.Q8_0}
	}
	sensitive := layer < eighth || layer >= 7*s.Layers/8 || (layer-eighth)%3 == 2
	if name == "token_embd" || sensitive && (strings.HasSuffix(name, "attn_v") || strings.HasSuffix(name, "ffn_down")) {
		return formats[1]
	}
	return formats[0]
}

// scales says where a block keeps its fp16 scale, how large a weight is at a scale of one, and what minimum centres them.
var scales = map[quant.Format]struct {
	at          int
	spread, min float32
}{
	quant.Q8_0: {0, 74, 0}, quant.Q4_0: {0, 4.6, 0}, quant.Q4_1: {0, 4.6, -7.5}, quant.Q5_0: {0, 9.2, 0}, quant.Q5_1: {0, 9.2, -15.5},
	quant.Q2_K: {80, 14, 1.5}, quant.Q3_K: {108, 43, 0}, quant.Q4_K: {0, 260, 7.5}, quant.Q5_K: {0, 530, 15.5}, quant.Q6_K: {208, 1370, 0},
}

// Matrix has random bits wherever any will do, and roughly keeps the size of what it multiplies.
func Matrix(random *rand.Rand, format quant.Format, rows, columns int) *quant.Matrix {
	m := &quant.Matrix{Format: format, Rows: rows, Columns: columns, Data: tensor.Alloc(format.Bytes(rows * columns))}
	for words, i := tensor.View[uint64](m.Data), 0; i < len(words); i++ {
		words[i] = random.Uint64()
	}
	le, size, layout := binary.LittleEndian, float32(1/math.Sqrt(float64(columns))), scales[format]
	for block := m.Data; len(block) > 0; block = block[format.Bytes(format.BlockWeights()):] {
		uniform := 2*random.Float32() - 1
		switch v := 1.7 * size * uniform; format {
		case quant.F32:
			le.PutUint32(block, math.Float32bits(v))
		case quant.F16:
			le.PutUint16(block, float16.Fromfloat32(v).Bits())
		case quant.BF16:
			le.PutUint16(block, uint16(math.Float32bits(v)>>16))
		default:
			scale := size / layout.spread * (1 + uniform/2)
			if le.PutUint16(block[layout.at:], float16.Fromfloat32(scale).Bits()); layout.min != 0 {
				le.PutUint16(block[layout.at+2:], float16.Fromfloat32(scale*layout.min).Bits())
			}
		}
	}
	return m
}
