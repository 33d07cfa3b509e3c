package sentence

import (
	"cmp"
	"fmt"
	"path"
	"slices"
)

// tokenizerSettings is tokenizer_config.json.
type tokenizerSettings struct {
	MaxTokens    float64 `json:"model_max_length"` // 1e30 for no limit
	CutSide      string  `json:"truncation_side"`
	Lowercase    *bool   `json:"do_lower_case"`
	StripAccents *bool   `json:"strip_accents"`
	Chinese      *bool   `json:"tokenize_chinese_chars"`
}

// readTokenizer reads transformers' own files.
func (r *Recipe) readTokenizer(folder string) error {
	file := path.Join(folder, tokenizerFile)
	var settings tokenizerSettings
	if err := r.readJSON(file, &settings); err != nil {
		return err
	}
	if settings.CutSide == "left" {
		return unsupported(file, "truncation_side", settings.CutSide)
	}
	if err := r.checkNormalizer(file, settings); err != nil {
		return err
	}
	if r.MaxTokens > 0 {
		return nil
	}
	if err := r.readPositions(path.Join(folder, configFile)); err != nil {
		return err
	}
	const noLimit = 1 << 20
	if settings.MaxTokens >= 1 && settings.MaxTokens < float64(cmp.Or(r.MaxTokens, noLimit)) {
		r.MaxTokens = int(settings.MaxTokens)
		r.MaxTokensFrom = file
	}
	return nil
}

// checkNormalizer refuses settings with which transformers would overrule tokenizer.json, since a device gets only that file.
func (r *Recipe) checkNormalizer(file string, settings tokenizerSettings) error {
	var tokenizer struct {
		Normalizer struct {
			Type         string
			Lowercase    bool
			StripAccents *bool `json:"strip_accents"`
			Chinese      bool  `json:"handle_chinese_chars"`
		}
	}
	if err := r.readJSON(r.Tokenizer, &tokenizer); err != nil {
		return err
	}
	saved := tokenizer.Normalizer
	if saved.Type != "BertNormalizer" {
		return nil
	}
	for _, setting := range []struct {
		key    string
		wanted *bool
		saved  bool
	}{
		{"do_lower_case", settings.Lowercase, saved.Lowercase},
		{"strip_accents", settings.StripAccents, *cmp.Or(saved.StripAccents, &saved.Lowercase)},
		{"tokenize_chinese_chars", settings.Chinese, saved.Chinese},
	} {
		if setting.wanted != nil && *setting.wanted != setting.saved {
			return fmt.Errorf("%s sets %s to %t, but %s does the opposite: load the tokenizer in transformers, and write it again with save_pretrained",
				file, setting.key, *setting.wanted, r.Tokenizer)
		}
	}
	return nil
}

// readPositions takes the limit from the size of the encoder's table of positions.
func (r *Recipe) readPositions(file string) error {
	var config struct {
		Family    string `json:"model_type"`
		Positions int    `json:"max_position_embeddings"`
	}
	if err := r.readJSON(file, &config); err != nil {
		return err
	}
	if slices.Contains([]string{"mpnet", "roberta", "xlm-roberta", "camembert"}, config.Family) {
		config.Positions -= 2 // these number their positions from 2
	}
	if config.Positions > 0 {
		r.MaxTokens = config.Positions
		r.MaxTokensFrom = file
	}
	return nil
}
