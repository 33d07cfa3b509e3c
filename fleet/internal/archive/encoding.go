package archive

import (
	"encoding/json"
	"errors"
	"sync"

	"github.com/klauspost/compress/zstd"

	"edged/internal/format"
	"edged/internal/protocol"
)

// A stored sample is this version, and then its JSON as a Zstandard frame.
const pointVersion = 1

// dictionary holds what every sample repeats. It is part of the format, and so never changes.
const dictionary = `,"throttled_ms":,"fallback":true,"errors":,"restarts":,"events":[{"ago_ms":,"kind":"governor","text":"}],"kind":"update",` +
	`{"time_ms":1800000000000,"span_ms":10000,"temperature_c":50.5,"power_w":5.5,"memory_used_bytes":1000000000,"disk_free_bytes":10000000000,` +
	`"models":[{"name":"","version":"1.0.0","variant":"default","serving_ms":10000,"latency":[[400,1],[401,2],[402,1]]}]}`

// Neither can fail, since the options are constant.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderDictRaw(0, []byte(dictionary)), zstd.WithEncoderLevel(zstd.SpeedFastest),
			zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<16), zstd.WithAllLitEntropyCompression(true))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderDictRaw(0, []byte(dictionary)), zstd.WithDecoderMaxMemory(16<<20))
		return d
	})
)

func encode(sample protocol.Sample) []byte {
	data, _ := json.Marshal(sample) // it came from JSON, and its readings are bounded
	return encoder().EncodeAll(data, []byte{pointVersion})
}

func decode(stored []byte) (sample protocol.Sample, err error) {
	if len(stored) == 0 {
		return sample, errors.New("it is empty")
	}
	if err := format.Check(int(stored[0]), pointVersion); err != nil {
		return sample, err
	}
	data, err := decoder().DecodeAll(stored[1:], nil)
	if err != nil {
		return sample, err
	}
	err = json.Unmarshal(data, &sample)
	return sample, err
}
