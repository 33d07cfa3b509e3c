package api

import "net/http"

const (
	// maxJSONValues is twice the tokens of the longest contexts.
	maxJSONValues = 1 << 18
	// Decoded, a value takes up to this much, however short its text.
	bytesPerValue = 200
	// A text is copied as it is decoded, guarded and put in a template.
	copiesOfText = 4
)

var errTooManyValues = refuse(http.StatusRequestEntityTooLarge, "the request has more than %d JSON values: send less at once", maxJSONValues)

// textBody is the body of a request for text, with memory admitted for decoding it.
func (c *call) textBody(r *http.Request) ([]byte, error) {
	body, err := c.body(r)
	if err != nil {
		return nil, err
	}
	values := countValues(body)
	if values > maxJSONValues {
		return nil, errTooManyValues
	}
	return body, c.reserve(r, copiesOfText*len(body)+bytesPerValue*values)
}

// countValues is at least the number of items and members in a JSON text.
func countValues(text []byte) (count int) {
	inString := false
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			inString = !inString
		case ',', '[', '{':
			if !inString {
				count++
			}
		}
	}
	return count
}
