package synthetic

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"

	"edged/engine/internal/format/gguf"
	"edged/engine/internal/quant"
	"edged/engine/internal/tensor"
)

const (
	// exampleTokens is a prompt of 32, and one more to feed alone.
	exampleTokens = 33
	headDepth     = 64
	ropeBase      = 10000.0

	// pieceLength is the weights in the largest block of any format.
	pieceLength = 256
	poolPieces  = 251
)

// llama is a language model under construction, with the rows of its example.
type llama struct {
	layers, width, hidden, vocabulary, keyHeads int

	random       *rand.Rand
	file         gguf.File
	multiplyAdds int64
}

func writeLanguage(to io.Writer, spec Spec) (Example, error) {
	// As compress.Requantize has it, the vocabulary's table is never in four bits.
	formats, known := map[string]struct{ usual, words quant.Format }{
		"fp16": {quant.F16, quant.F16},
		"Q8_0": {quant.Q8_0, quant.Q8_0},
		"Q4_K": {quant.Q4_K, quant.Q6_K},
		"Q4_0": {quant.Q4_0, quant.Q6_K},
	}[spec.Format]
	if !known {
		return Example{}, spec.unknown()
	}
	m := &llama{layers: 4, width: 768, hidden: 2048, vocabulary: 8192, keyHeads: 4}
	if spec.Small {
		m = &llama{layers: 2, width: 256, hidden: 768, vocabulary: 1024, keyHeads: 2}
	}
	m.random = rand.New(rand.NewPCG(1, 2))
	m.file = gguf.File{Metadata: m.metadata(), Tensors: map[string]*quant.Matrix{}}

	var example Example
	var x []float32
	words := m.matrix("token_embd", m.newPool(formats.words), m.vocabulary, m.width)
	for range exampleTokens {
		token := m.random.IntN(m.vocabulary)
		example.Tokens = append(example.Tokens, int32(token))
		x = append(x, slices.Concat(words[token]...)...)
	}
	weights := m.newPool(formats.usual)
	for layer := range m.layers {
		x = m.layer(fmt.Sprintf("blk.%d.", layer), weights, x)
	}
	example.Answer = words.apply(m.norm("output_norm", x[len(x)-2*m.width:]))
	example.PromptMultiplyAdds = m.multiplyAdds
	example.MultiplyAdds = m.multiplyAdds + int64(m.vocabulary*m.width)
	return example, m.file.Write(to)
}

func (m *llama) metadata() map[string]any {
	return map[string]any{
		"general.architecture":                   "llama",
		"tokenizer.ggml.model":                   "none",
		"llama.block_count":                      int64(m.layers),
		"llama.embedding_length":                 int64(m.width),
		"llama.feed_forward_length":              int64(m.hidden),
		"llama.vocab_size":                       int64(m.vocabulary),
		"llama.context_length":                   int64(256),
		"llama.attention.head_count":             int64(m.width / headDepth),
		"llama.attention.head_count_kv":          int64(m.keyHeads),
		"llama.attention.layer_norm_rms_epsilon": epsilon,
		"llama.rope.freq_base":                   ropeBase,
	}
}

func (m *llama) layer(prefix string, weights pool, x []float32) []float32 {
	linear := func(name string, x []float32, outputs int) []float32 {
		inputs := len(x) / exampleTokens
		m.multiplyAdds += int64(inputs * outputs)
		return m.matrix(prefix+name, weights, outputs, inputs).apply(x)
	}
	normed := m.norm(prefix+"attn_norm", x)
	queries := rotate(linear("attn_q", normed, m.width), exampleTokens, headDepth, ropeBase)
	keys := rotate(linear("attn_k", normed, m.keyHeads*headDepth), exampleTokens, headDepth, ropeBase)
	values := linear("attn_v", normed, m.keyHeads*headDepth)
	a := attention{tokens: exampleTokens, heads: m.width / headDepth, keyHeads: m.keyHeads, depth: headDepth, causal: true}
	x = sum(x, linear("attn_output", a.apply(queries, keys, values), m.width))

	normed = m.norm(prefix+"ffn_norm", x)
	hidden := linear("ffn_up", normed, m.hidden)
	for i, gate := range linear("ffn_gate", normed, m.hidden) {
		hidden[i] *= gate / (1 + float32(math.Exp(float64(-gate))))
	}
	return sum(x, linear("ffn_down", hidden, m.width))
}

func (m *llama) norm(name string, x []float32) []float32 {
	gain := uniform(m.random, m.width, 0.5, 1.5)
	m.file.Tensors[name+".weight"] = &quant.Matrix{Format: quant.F32, Rows: 1, Columns: m.width, Data: tensor.AsBytes(gain)}
	return rmsNorm(x, gain)
}

// pool is the pieces that matrices are dealt from, since quantising every weight would take a slow board minutes.
type pool struct {
	format  quant.Format
	stored  [][]byte
	numbers [][]float32
}

func (m *llama) newPool(format quant.Format) pool {
	p := pool{format: format}
	bound := float32(math.Sqrt(3 / float64(m.width)))
	for range poolPieces {
		numbers := uniform(m.random, pieceLength, -bound, bound)
		stored := make([]byte, format.Bytes(pieceLength))
		if format == quant.F16 {
			stored = tensor.Of(tensor.Float32, tensor.Shape{pieceLength}, numbers...).As(tensor.Float16).Data
		} else {
			format.Encode(stored, numbers)
		}
		format.Decode(numbers, stored) // the answer is that of the weights as the file has them
		p.stored = append(p.stored, stored)
		p.numbers = append(p.numbers, numbers)
	}
	return p
}

// pieced is a matrix whose rows are lists of pieces.
type pieced [][][]float32

func (m *llama) matrix(name string, from pool, rows, columns int) pieced {
	stored := &quant.Matrix{Format: from.format, Rows: rows, Columns: columns, Data: make([]byte, 0, from.format.Bytes(rows*columns))}
	numbers := make(pieced, rows)
	for row := range rows {
		for range columns / pieceLength {
			piece := m.random.IntN(poolPieces)
			stored.Data = append(stored.Data, from.stored[piece]...)
			numbers[row] = append(numbers[row], from.numbers[piece])
		}
	}
	m.file.Tensors[name+".weight"] = stored
	return numbers
}

// apply multiplies each row of x by the matrix.
func (p pieced) apply(x []float32) (y []float32) {
	for input := range slices.Chunk(x, len(p[0])*pieceLength) {
		for _, row := range p {
			var total float32
			for i, piece := range row {
				total += dot(piece, input[i*pieceLength:][:pieceLength])
			}
			y = append(y, total)
		}
	}
	return y
}
