// Package bundle is the format of a release that travels as one file.
//
// A bundle is a tar file: a header, then blobs in the order in which a device asks for
// them. So it can be read once from start to end, with no memory of what has gone by.
package bundle

import "edged/ota/trust"

const (
	// Version is that of the header.
	Version = 1
	// HeaderName is the header's name in the tar file.
	HeaderName = "edged-bundle.json"
	// MaxHeaderBytes bounds an encoded header.
	MaxHeaderBytes = 32 << 20
)

// Header holds all that vouches for the blobs.
type Header struct {
	trust.Carried
	Index []byte `json:"index"`
	Annex []byte `json:"annex"`
}
