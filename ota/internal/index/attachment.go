package index

import (
	"edged/internal/protocol"
	"edged/ota/internal/blob"
)

// Attachment is what the operator signs to send files with a request. Its index and annex are blobs.
type Attachment struct {
	Request protocol.Request `json:"request"`
	Index   blob.Hash        `json:"index"`
	Annex   blob.Hash        `json:"annex"`
}
