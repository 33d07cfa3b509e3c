package tokenizer

import "slices"

// Converters often leave these unmarked, and a model that has one ends its turn or its file with it.
var endsOfTurn = []string{
	"<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|im_end|>", "<|endoftext|>", "<|end|>",
	"<end_of_turn>", "<eos>", "<end_of_utterance>", "<｜end▁of▁sentence｜>",
	"<|fim_pad|>", "<|repo_name|>", "<|file_sep|>", "<fim_pad>", "<fim-pad>", "<fim-repo>", "<reponame>",
}

// These end an answer only as control tokens. To Gemma and Qwen, </s> is HTML.
var markedEnds = []string{"</s>", "<EOT>", "▁<EOT>", "[EOT]", "[EOS]", "<PAD>", "<REPO>"}

// isEnd reports whether a control token of this name ends an answer.
func isEnd(token string) bool {
	return slices.Contains(endsOfTurn, token) || slices.Contains(markedEnds, token)
}

// Where SentencePiece puts these tokens unless it is told otherwise.
const (
	sentencePieceBOS = 1
	sentencePieceEOS = 2
)

// sentencePieceBounds supplies the BOS and EOS that a file does not name. Gemma has them the other way round.
func sentencePieceBounds(v Vocabulary) (bos, eos int32) {
	find := func(given int32, name string, usual int32) int32 {
		if given != None {
			return given
		}
		if id := slices.Index(v.Tokens, name); id >= 0 {
			return int32(id)
		}
		if int(usual) < len(v.Tokens) {
			return usual
		}
		return None
	}
	return find(v.BOS, "<bos>", sentencePieceBOS), find(v.EOS, "<eos>", sentencePieceEOS)
}
