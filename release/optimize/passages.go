package optimize

import (
	"context"
	"crypto/sha256"
	"slices"
	"strings"

	"edged/release/check/dataset"
)

// A language model's sample is a passage, since the tokens of one stand or fall together.
const (
	passageTokens = 64
	maxPassages   = 64
	// phraseTokens is the length of the phrases by which a passage is known to repeat others.
	phraseTokens = 8
	// maxBytesOfFile is far more than maxPassages take.
	maxBytesOfFile = 64 * passageTokens * maxPassages
)

func readStart(file string) ([]sample, error) {
	text, err := dataset.ReadText(file)
	text = strings.TrimSpace(text)
	if text == "" {
		return nil, err
	}
	text = strings.ToValidUTF8(text[:min(len(text), maxBytesOfFile)], "")
	s := sample{digest: sha256.Sum256([]byte(foldText(text)))}
	s.request.Texts = []string{strings.Clone(text)}
	return []sample{s}, nil
}

// readPassages takes passages from the files in turn.
func (j *job) readPassages(ctx context.Context, files []string, encode func(string) []int32, contextTokens int) [][]int32 {
	var ofFiles [][][]int32
	for _, s := range j.readSamples(ctx, files, reader{read: readStart}) {
		passages := slices.Collect(slices.Chunk(encode(s.request.Texts[0]), min(passageTokens, contextTokens)))
		ofFiles = append(ofFiles, passages)
		if len(ofFiles) == 4*maxPassages || ctx.Err() != nil {
			break
		}
	}
	return distinctPassages(ofFiles)
}

func distinctPassages(ofFiles [][][]int32) [][]int32 {
	var passages [][]int32
	seen := map[[phraseTokens]int32]bool{}
	for turn := 0; len(ofFiles) > 0; turn++ {
		ofFiles = slices.DeleteFunc(ofFiles, func(ofFile [][]int32) bool { return turn >= len(ofFile) })
		for _, ofFile := range ofFiles {
			if len(passages) < maxPassages && isMostlyNew(ofFile[turn], seen) {
				passages = append(passages, ofFile[turn])
			}
		}
	}
	return passages
}

// isMostlyNew adds the passage's phrases to those seen. One that is shorter than a phrase is not new.
func isMostlyNew(passage []int32, seen map[[phraseTokens]int32]bool) bool {
	phrases := len(passage) - phraseTokens + 1
	fresh := 0
	for start := range phrases {
		phrase := [phraseTokens]int32(passage[start:])
		if !seen[phrase] {
			fresh++
		}
		seen[phrase] = true
	}
	return fresh > 0 && 2*fresh > phrases
}
