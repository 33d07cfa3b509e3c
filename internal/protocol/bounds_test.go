package protocol

import (
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"
)

const oddText = "\x1b]0;T\a\u009b31m\r\n\u202e\xff"

// identifiers are only ever compared, so they pass as they are.
var identifiers = []string{"Status.Sequence", "Status.LastOrder", "Update.Rollout", "Held.Order", "Batch.Run",
	"Metadata.Root", "Metadata.Timestamp", "Metadata.List"}

// spoil gives every field under v an extreme value, so that a field added without a bound fails the tests.
func spoil(v reflect.Value, figure float64, length int) {
	if v.Type() == reflect.TypeFor[time.Time]() {
		v.Set(reflect.ValueOf(time.Date(int(math.Copysign(10_000, figure)), 1, 1, 0, 0, 0, 0, time.UTC)))
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(oddText + strings.Repeat("x", 3000))
	case reflect.Int, reflect.Int64:
		v.SetInt(math.MinInt64)
		if figure > 0 {
			v.SetInt(math.MaxInt64)
		}
	case reflect.Uint64:
		v.SetUint(math.MaxUint64)
	case reflect.Float64:
		v.SetFloat(figure)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		spoil(v.Elem(), figure, length)
	case reflect.Struct:
		for _, field := range v.Fields() {
			spoil(field, figure, length)
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), length, length))
		fallthrough
	case reflect.Array:
		for i := range v.Len() {
			spoil(v.Index(i), figure, 1)
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for i := range length {
			value := reflect.New(v.Type().Elem()).Elem()
			spoil(value, figure, 1)
			v.SetMapIndex(reflect.ValueOf(string(rune(i))+oddText), value)
		}
	}
}

func requireSane(t *testing.T, path string, v reflect.Value) {
	sane := true
	switch v.Kind() {
	case reflect.String:
		text := v.String()
		sane = utf8.ValidString(text) && utf8.RuneCountInString(text) <= MaxReasonLength &&
			!strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) })
	case reflect.Int, reflect.Int64:
		sane = v.Int() >= 0 && v.Int() <= maxTimeMs
	case reflect.Uint64:
		sane = v.Uint() <= maxTotal
	case reflect.Float64:
		sane = v.Float() >= coldestC && v.Float() <= dayMs
	case reflect.Pointer:
		requireSane(t, path, v.Elem())
	case reflect.Struct:
		if moment, isTime := v.Interface().(time.Time); isTime {
			sane = moment.Unix() >= 0 && moment.Unix() <= lastSecond
			break
		}
		for field, value := range v.Fields() {
			if !slices.Contains(identifiers, v.Type().Name()+"."+field.Name) {
				requireSane(t, path+"."+field.Name, value)
			}
		}
	case reflect.Slice, reflect.Array, reflect.Map:
		sane = v.Len() <= maxSamples || v.Type() == reflect.TypeFor[[]byte]()
		for key, item := range v.Seq2() {
			requireSane(t, path, key)
			requireSane(t, path, item)
		}
	}
	if !sane {
		t.Fatalf("%s has no bound in bounds.go: %.100q", path, v.String())
	}
}

func TestEveryFieldIsBounded(t *testing.T) {
	for _, figure := range []float64{math.MaxFloat64, -math.MaxFloat64, math.Inf(1), math.NaN()} {
		for _, message := range []interface{ Bound() }{new(Status), new(Batch)} {
			spoil(reflect.ValueOf(message).Elem(), figure, maxSamples+1)
			message.Bound()
			requireSane(t, reflect.TypeOf(message).String(), reflect.ValueOf(message))
		}
	}
}

func TestBoundsKeepWhatIsSound(t *testing.T) {
	const status = `{"session":"s","interval_ms":10000,"sequence":5,"updates":[{"model":"m","state":"fetching","reason":"at 80 °C, 猫","done_bytes":1,"total_bytes":2}],
		"temperature_c":-12.5,"limit_c":85,"power_w":0,"memory_used_bytes":3,"memory_total_bytes":4,"settings":{"applied":{"limit_c":"70"}},
		"health":[{"code":"disk","severity":"warning","since":"2027-01-02T03:04:05Z","title":"Low disk","text":"t","remedy":"r"}],"time_ms":1800000000000,
		"models":[{"name":"m","requests":9,"errors":1,"latency_p99_ms":0.25},{"name":"n"}]}`
	const batch = `{"run":"r","uptime_ms":9,"samples":[{"n":1,"time_ms":1800000000000,"span_ms":10,"events":[{"ago_ms":3,"kind":"k","text":"t"}],
		"models":[{"name":"m","serving_ms":10,"latency":[[0,1],[400,7]]}]}]}`
	for text, pair := range map[string][2]interface{ Bound() }{status: {new(Status), new(Status)}, batch: {new(Batch), new(Batch)}} {
		for _, message := range pair {
			err := json.Unmarshal([]byte(text), message)
			if err != nil {
				t.Fatal(err)
			}
		}
		pair[0].Bound()
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("%+v became %+v", pair[1], pair[0])
		}
	}
}

func TestAModelCountsOnce(t *testing.T) {
	s := Status{Report: Report{Models: []ModelReport{{Name: "a\nb", Version: "1"}, {Name: "\x1b"}, {Name: "a\tb", Version: "2"}}}}
	s.Bound()
	if want := []ModelReport{{Name: "a b", Version: "1"}, {Name: `\x1b`}}; !slices.Equal(s.Models, want) {
		t.Errorf("got %+v", s.Models)
	}
}

func FuzzBound(f *testing.F) {
	f.Add([]byte(`{"v":1,"problem":"\u001b\u202e","temperature_c":-1e308,"models":[{"name":"m","errors":18446744073709551615},{"name":"m"}]}`))
	f.Add([]byte(`{"v":1,"samples":[{"span_ms":-1,"models":[{"latency":[[9,4294967296],[3,4294967296],[-5,-1]]}]}]}`))
	f.Add([]byte(`{"v":1,"health":[{"code":"<b>","severity":"\n","since":"9999-12-31T23:59:59-23:00","text":"\u001b"}]}`))
	f.Fuzz(func(t *testing.T, payload []byte) {
		for _, message := range []interface{ Bound() }{new(Status), new(Batch)} {
			if Decode(payload, message) != nil {
				continue
			}
			message.Bound()
			requireSane(t, "message", reflect.ValueOf(message))
			once, err := json.Marshal(message)
			message.Bound()
			twice, _ := json.Marshal(message)
			if err != nil || string(once) != string(twice) {
				t.Errorf("%s became %s, %v", once, twice, err)
			}
		}
	})
}
