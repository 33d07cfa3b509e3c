// Package pick finds the model among a repository's files by their names alone, so that only that one need be downloaded.
package pick

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// ErrNoModel means that no file is in a format that edged reads.
var ErrNoModel = errors.New("it has no ONNX, TFLite or GGUF file")

// ErrSplit means that every language model there is in several pieces.
var ErrSplit = errors.New("its GGUF models are split into pieces, and edged reads one file: join them with llama.cpp's llama-gguf-split --merge")

// Several means that the files hold different models, between which a person must choose.
type Several struct {
	Files []string // the best form of each
}

func (s *Several) Error() string { return "it has several models: " + strings.Join(s.Files, ", ") }

// Choice is what to draft a release from.
type Choice struct {
	// Files has one model, or else a finder, a reader and perhaps a turner of text.
	Files []string
	// Others are the models that were passed over.
	Others []string
}

// extensions has the preferred format first. Where there is a GGUF file, the model is a language model, which edged runs only from that.
var extensions = []string{".gguf", ".onnx", ".tflite"}

var (
	wordBreak = regexp.MustCompile(`[^a-z0-9]+`)
	// plainWord says nothing of which model a file holds, and formWord only how it was quantised or rewritten.
	plainWord = regexp.MustCompile(`^(onnx|tflite|gguf|fp32|f32|float32|float|)$`)
	formWord  = regexp.MustCompile(`^(b?fp?16|float16|half|q?u?int(4|8|16)|quant(i[sz]ed)?|ptq|qdq|dynamic|range|integer|q4|q4f16|q8|q8f16|` +
		`uint8f16|bnb4|w\d+a\d+|o[1-4]|opt|optimi[sz]ed|avx2|avx512|vnni|arm64|op(set)?\d+|edgetpu)$`)
	ggufWeights = regexp.MustCompile(`(^|[-._/])(ud-)?([it]?q\d(_[a-z0-9]{1,3})*|b?fp?16|fp?32)\b`)
	ggufPiece   = regexp.MustCompile(`-\d{5}-of-\d{5}\.gguf$`)
	ggufHelper  = regexp.MustCompile(`mmproj|imatrix`)

	// ggufOrder has the weights that edged reads, the usual balance of size and quality first.
	ggufOrder = []string{"q4_k_m", "q4_k", "q4_0", "q4_k_s", "q5_k_m", "q5_k", "q5_k_s", "q5_0", "q6_k", "q8_0", "q4_1", "q5_1",
		"f16", "fp16", "bf16", "f32", "fp32", "q3_k_l", "q3_k_m", "q3_k_s", "q2_k"}
)

// IsModel reports whether a file is named as a model that edged reads.
func IsModel(file string) bool { return slices.Contains(extensions, strings.ToLower(path.Ext(file))) }

// candidate is one file, by the words of its name.
type candidate struct {
	file  string
	words []string // that say which model it is
	rank  int      // among the forms of that model, from the best
}

func candidateOf(file string) candidate {
	c := candidate{file: file}
	name := strings.ToLower(strings.TrimSuffix(file, path.Ext(file)))
	if strings.EqualFold(path.Ext(file), ".gguf") {
		c.rank = len(ggufOrder)
		if found := ggufWeights.FindStringSubmatch(name); found != nil && slices.Contains(ggufOrder, found[3]) {
			c.rank = slices.Index(ggufOrder, found[3])
		}
		name = ggufWeights.ReplaceAllString(name, "-")
	}
	for _, word := range wordBreak.Split(name, -1) {
		switch {
		case word == "edgetpu": // which runs nowhere else
			c.rank += 100
		case formWord.MatchString(word):
			c.rank++
		case !plainWord.MatchString(word) && !slices.Contains(c.words, word):
			c.words = append(c.words, word)
		}
	}
	return c
}

// Among takes slash paths. Of one model's forms it picks the plainest, or for a language model the usual quantisation.
func Among(files []string) (Choice, error) {
	models := slices.DeleteFunc(slices.Sorted(slices.Values(files)), func(file string) bool {
		return !IsModel(file) || ggufHelper.MatchString(strings.ToLower(file))
	})
	whole := slices.DeleteFunc(slices.Clone(models), ggufPiece.MatchString)
	if len(models) == 0 {
		return Choice{}, ErrNoModel
	}
	if len(whole) == 0 {
		return Choice{}, ErrSplit
	}
	best := bestForms(whole)
	chosen := textSet(best)
	if main := slices.IndexFunc(best, func(c candidate) bool { return slices.Equal(c.words, []string{"model"}) }); main >= 0 {
		chosen = []string{best[main].file} // exporters give that name to the whole, and others to its parts
	}
	if len(best) == 1 {
		chosen = []string{best[0].file}
	}
	if chosen == nil {
		several := &Several{}
		for _, c := range best {
			several.Files = append(several.Files, c.file)
		}
		return Choice{}, several
	}
	return Choice{chosen, slices.DeleteFunc(whole, func(file string) bool { return slices.Contains(chosen, file) })}, nil
}

// bestForms has a file for each model in the preferred format.
func bestForms(models []string) []candidate {
	best := map[string]candidate{}
	for _, extension := range extensions {
		for _, file := range models {
			if !strings.EqualFold(path.Ext(file), extension) {
				continue
			}
			c := candidateOf(file)
			model := strings.Join(c.words, " ")
			earlier, seen := best[model]
			if !seen || cmp.Or(c.rank-earlier.rank, len(c.file)-len(earlier.file)) < 0 {
				best[model] = c
			}
		}
		if len(best) > 0 {
			break
		}
	}
	return slices.SortedFunc(maps.Values(best), func(a, b candidate) int { return cmp.Compare(a.file, b.file) })
}

// textSet is nil unless the models are PP-OCR's, with one for each part.
func textSet(models []candidate) (files []string) {
	for part, names := range [][]string{{"det", "detection"}, {"rec", "recognition"}, {"cls", "textline"}} {
		matching := slices.DeleteFunc(slices.Clone(models), func(c candidate) bool {
			return !slices.ContainsFunc(c.words, func(word string) bool { return slices.Contains(names, word) })
		})
		if len(matching) == 1 && !slices.Contains(files, matching[0].file) {
			files = append(files, matching[0].file)
		} else if part < 2 {
			return nil
		}
	}
	if len(files) < len(models) {
		return nil
	}
	return files
}
