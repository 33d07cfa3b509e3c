package task

import "encoding/json"

// Truncation says what an answer leaves out. In JSON it is true for detections, and a list for texts.
type Truncation struct {
	Detections bool  // more were found than the answer lists
	Texts      []int // those that were too long, by index
}

// IsZero reports that nothing was left out.
func (t Truncation) IsZero() bool { return !t.Detections && len(t.Texts) == 0 }

// MarshalJSON implements json.Marshaler.
func (t Truncation) MarshalJSON() ([]byte, error) {
	if len(t.Texts) > 0 {
		return json.Marshal(t.Texts)
	}
	return json.Marshal(t.Detections)
}
