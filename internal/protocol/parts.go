package protocol

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// MaxLongResultBytes bounds a result that travels in parts, both as JSON and compressed.
const MaxLongResultBytes = 2 << 20

var errLongResult = fmt.Errorf("its result is over the limit of %d MiB", MaxLongResultBytes>>20)

// Part is a stretch of the gzip form of a result that is over MaxResultBytes. Each travels in its own Reply.
type Part struct {
	Offset int    `json:"offset"`
	Data   []byte `json:"data"`
}

// RepliesFor returns the replies that deliver a result, to be sent in order. Only the last is done.
func RepliesFor(result json.RawMessage) ([]Reply, error) {
	if len(result) <= MaxResultBytes {
		return []Reply{{State: ReplyDone, Result: result}}, nil
	}
	if len(result) > MaxLongResultBytes {
		return nil, errLongResult
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	_, err := compressor.Write(result)
	if err := errors.Join(err, compressor.Close()); err != nil {
		return nil, err
	}
	total := int64(packed.Len())
	var replies []Reply
	for offset := 0; packed.Len() > 0; offset += MaxResultBytes {
		part := &Part{Offset: offset, Data: packed.Next(MaxResultBytes)}
		replies = append(replies, Reply{State: ReplyWorking, Text: "sending", DoneBytes: int64(offset), TotalBytes: total, Part: part})
	}
	replies[len(replies)-1] = Reply{State: ReplyDone, Part: replies[len(replies)-1].Part}
	return replies, nil
}

// Assembler puts the parts of one request's result together. Its zero value has none.
type Assembler struct{ packed []byte }

// Take returns a bounded reply without its part. The last reply gets the whole result, or becomes a refusal.
func (a *Assembler) Take(reply Reply) Reply {
	if reply.Part == nil {
		return reply
	}
	err := a.add(*reply.Part)
	reply.Part = nil
	if err == nil && reply.State == ReplyDone {
		reply.Result, err = a.unpack()
	}
	if err != nil {
		reply = Reply{State: ReplyRefused, Text: err.Error()}
	}
	if reply.State != ReplyWorking {
		a.packed = nil
	}
	return reply
}

func (a *Assembler) add(part Part) error {
	switch {
	case part.Offset < len(a.packed): // a device repeats a reply whose answer was lost
		return nil
	case part.Offset > len(a.packed):
		return errors.New("a part of its result is missing")
	case len(a.packed)+len(part.Data) > MaxLongResultBytes:
		return errLongResult
	}
	a.packed = append(a.packed, part.Data...)
	return nil
}

func (a *Assembler) unpack() (json.RawMessage, error) {
	var result []byte
	inflater, err := gzip.NewReader(bytes.NewReader(a.packed))
	if err == nil {
		result, err = io.ReadAll(io.LimitReader(inflater, MaxLongResultBytes+1))
	}
	switch {
	case len(result) > MaxLongResultBytes:
		return nil, errLongResult
	case err != nil || !json.Valid(result):
		return nil, errors.New("its result arrived damaged")
	}
	return result, nil
}
