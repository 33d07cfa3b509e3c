package onnx

import (
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
)

var errCutShort = errors.New("the file ends in the middle of a record")

// field is one protobuf field. Numbers of every width are in bits.
type field struct {
	number protowire.Number
	kind   protowire.Type
	bits   uint64
	bytes  []byte
}

// walk visits each field of a message.
func walk(message []byte, visit func(field) error) error {
	for len(message) > 0 {
		number, kind, n := protowire.ConsumeTag(message)
		if n < 0 {
			return wireError(n)
		}
		f := field{number: number, kind: kind}
		rest, err := f.consumeValue(message[n:])
		if err != nil {
			return err
		}
		if err := visit(f); err != nil {
			return err
		}
		message = rest
	}
	return nil
}

func (f *field) consumeValue(data []byte) (rest []byte, err error) {
	var n int
	switch f.kind {
	case protowire.VarintType:
		f.bits, n = protowire.ConsumeVarint(data)
	case protowire.Fixed32Type:
		var bits uint32
		bits, n = protowire.ConsumeFixed32(data)
		f.bits = uint64(bits)
	case protowire.Fixed64Type:
		f.bits, n = protowire.ConsumeFixed64(data)
	case protowire.BytesType:
		f.bytes, n = protowire.ConsumeBytes(data)
	default:
		return nil, fmt.Errorf("field %d has wire type %d, which ONNX never uses", f.number, f.kind)
	}
	if n < 0 {
		return nil, wireError(n)
	}
	return data[n:], nil
}

// appendNumbers adds the field's one number, or its packed run of numbers of the given kind.
func appendNumbers[T any](list *[]T, f field, kind protowire.Type, convert func(uint64) T) error {
	if f.kind != protowire.BytesType {
		*list = append(*list, convert(f.bits))
		return nil
	}
	for data := f.bytes; len(data) > 0; {
		item := field{kind: kind}
		var err error
		if data, err = item.consumeValue(data); err != nil {
			return err
		}
		*list = append(*list, convert(item.bits))
	}
	return nil
}

func appendInts(list *[]int, f field) error {
	return appendNumbers(list, f, protowire.VarintType, func(bits uint64) int { return int(bits) })
}

func wireError(code int) error {
	if errors.Is(protowire.ParseError(code), io.ErrUnexpectedEOF) {
		return errCutShort
	}
	return errors.New("a record is malformed")
}
