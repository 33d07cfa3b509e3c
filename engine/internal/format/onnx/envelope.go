package onnx

import "google.golang.org/protobuf/encoding/protowire"

// Envelope is what a file says that running it does not need, and that a rewritten copy should still say.
type Envelope struct {
	version   int
	kept      message // its description, its metadata, and the operator sets of other domains
	sizeNames map[portAxis]string
}

type portAxis struct {
	port string
	axis int
}

// ReadEnvelope takes the bytes of a model that Read accepts.
func ReadEnvelope(data []byte) (Envelope, error) {
	e := Envelope{sizeNames: map[portAxis]string{}}
	err := walk(data, func(f field) error {
		switch f.number {
		case 1:
			e.version = int(f.bits)
		case 6, 14:
			e.kept = e.kept.bytes(f.number, f.bytes)
		case 7:
			return walk(f.bytes, e.readSizeNames)
		case 8:
			if !isStandard(string(within(f.bytes, 1))) {
				e.kept = e.kept.bytes(f.number, f.bytes)
			}
		}
		return nil
	})
	return e, err
}

func (e Envelope) readSizeNames(port field) error {
	if port.number != 11 && port.number != 12 {
		return nil
	}
	at := portAxis{port: string(within(port.bytes, 1))}
	return walk(within(port.bytes, 2, 1, 2), func(size field) error {
		e.sizeNames[at] = string(within(size.bytes, 2))
		at.axis++
		return nil
	})
}

// within descends through nested messages, and returns nil if one is missing.
func within(data []byte, path ...protowire.Number) []byte {
	for _, number := range path {
		var inner []byte
		_ = walk(data, func(f field) error { // Read reports what is malformed
			if f.number == number {
				inner = f.bytes
			}
			return nil
		})
		data = inner
	}
	return data
}
