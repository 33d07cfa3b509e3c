package api

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"edged/agent/internal/serving"
	"edged/agent/internal/testmodel"
	"edged/internal/testenv"
)

const (
	chunked = "Transfer-Encoding: chunked"
	// moreThanAQueue is more requests than one model takes at once.
	moreThanAQueue = 140
)

var smallRequest = input("[1, 2]", `"data": [1, 2]`)

// padded is smallRequest, in a body of that size.
func padded(size int) string { return smallRequest + strings.Repeat(" ", size-len(smallRequest)) }

// binaryRequest is a whole request for sums, whose answer in binary is twice its size.
func binaryRequest(size int) string {
	description := `{"parameters": {"binary_data_output": true}, ` +
		input(fmt.Sprintf("[%d, 2]", size/8), fmt.Sprintf(`"parameters": {"binary_data_size": %d}`, size))[1:]
	return head(inferSums, length(len(description)+size), headerLength+": "+strconv.Itoa(len(description))) +
		description + strings.Repeat(string(testmodel.Vector(3).Data), size/4)
}

func (s socket) expectAnswer(body string) {
	s.t.Helper()
	s.dial(head(inferSums, length(len(body)))+body).expect(http.StatusOK, `"data":[2,4]`)
}

func (s socket) activate(name, settings, model string) {
	release := testmodel.Release(s.t, s.t.TempDir()+"/"+name, settings, model)
	if err := s.models.Activate(s.t.Context(), serving.Source{Dir: release}, nil); err != nil {
		s.t.Fatal(err)
	}
}

// smallBudgets allow a model 4 MiB for requests, and as much for answers.
func smallBudgets(server *Server) {
	for _, b := range []*budget{server.requests, server.answers} {
		b.Share = 4 << 20
		b.Capacity = 6 << 20
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never saw " + what)
		}
	}
}

func TestStalledUploadsHoldNoPlaceAndNoMemory(t *testing.T) {
	for name, first := range map[string]string{
		"chunked":    head(inferSums, chunked),
		"gzip":       head(inferSums, chunked, "Content-Encoding: gzip") + "2\r\n\x1f\x8b\r\n",
		"announced":  head(inferSums, length(maxBodyBytes)) + "{",
		"binary":     binaryRequest(1 << 20)[:1000],
		"image":      head(predict, length(maxBodyBytes)),
		"embeddings": head("POST /v1/embeddings", length(maxTextBytes)),
		"chat":       head("POST /v1/chat/completions", chunked),
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t)
			for range moreThanAQueue {
				s.dial(first)
			}
			eventually(t, "all the calls", func() bool { return s.server.sweeper.calls.Load() == moreThanAQueue })
			if held := s.server.memoryInUse(); held != 0 {
				t.Errorf("they hold %d bytes", held)
			}
			s.expectAnswer(padded(1 << 20))
		})
	}
}

func TestASlowSenderGivesBackTheIntakeAndLosesNothing(t *testing.T) {
	t.Parallel()
	s := serve(t)
	lent := func() bool {
		lease, err := s.models.Lease(t.Context(), "sums", "")
		if err != nil {
			t.Fatal(err)
		}
		defer lease.Done()
		intake, done := lease.Intake(1, 0)
		if intake != nil {
			clear(intake)
			done()
		}
		return intake == nil
	}
	const size = 1 << 20
	request := binaryRequest(size)
	slow := s.dial(request[:len(request)-100]) // more than the socket holds, so the daemon is reading
	eventually(t, "the intake come back", func() bool { return !lent() })
	slow.say(request[len(request)-100:])
	slow.expect(http.StatusOK, strings.Repeat(string(testmodel.Vector(6).Data), size/4))
}

func TestSendersThatStallHalfwayGiveWayOnlyWhenMemoryIsShort(t *testing.T) {
	t.Parallel()
	s := serve(t, smallBudgets)
	const size = 3 << 20
	body := padded(size)
	stall := func() peer { return s.dial(head(inferSums, length(size)) + body[:size-1]) }
	alone := stall()
	time.Sleep(maxLag + 2*pressurePoll)
	alone.say(" ")
	alone.expect(http.StatusOK, `"data":[2,4]`)
	s.awaitMetric("edged_request_body_bytes 0")

	first := stall()
	stall()
	s.expectAnswer(smallRequest)
	s.expectAnswer(body)
	first.expect(http.StatusRequestTimeout, "too slowly")
}

func TestBodiesThatTogetherExceedTheBudgetAllArrive(t *testing.T) {
	s := serve(t, smallBudgets)
	body := padded(3 << 20)
	var callers sync.WaitGroup
	for range 6 {
		callers.Go(func() { s.expectAnswer(body) })
	}
	callers.Wait()
	s.awaitMetric("edged_request_body_bytes 0")
}

func TestAFloodOfOneModelNeitherDelaysAnotherNorOutlastsItsCallers(t *testing.T) {
	s := serve(t)
	flood := s.server.requests.TryAcquire(lane{"colour", true}, laneBytes)
	defer flood.Release()
	s.server.requests.overdraft.apply(0)
	var waiting []peer
	for range 2 {
		waiting = append(waiting, s.dial(head(predict, length(maxBodyBytes))+strings.Repeat("x", 2*freeBytes)))
	}
	s.awaitMetric("edged_requests_awaiting_memory 2")
	s.expectAnswer(padded(2 * smallBytes))
	frame := strings.Repeat("x", 3*500*500)
	if code, _, body := s.call(predict+"?format=rgb&width=500&height=500", frame); code != http.StatusOK {
		t.Errorf("a smaller request to the same model got %d %s", code, body)
	}
	for _, caller := range waiting {
		_ = caller.Close()
	}
	s.awaitMetric(`edged_http_responses_total{route="/v1/models/{name}/predict",code="499"} 2`)
	s.awaitMetric("edged_requests_awaiting_memory 0")
	s.awaitMetric(`edged_request_duration_seconds_count{model="sums"} 1`)
}

func TestTheOverdraftGoesToTheSmallestAndTheOldestInTurn(t *testing.T) {
	var o overdraft
	var applicants []*applicant
	for _, size := range []int64{9, 9, 9, 9, 1, 9} {
		applicants = append(applicants, o.apply(size))
	}
	for _, next := range []int{0, 1, 4, 2, 5, 3} {
		if o.holder != applicants[next] {
			t.Fatalf("it did not go to applicant %d", next)
		}
		<-o.holder.granted
		o.leave(o.holder)
	}
}

func TestStalledReadersHoldNoPlace(t *testing.T) {
	s := serve(t)
	request := binaryRequest(256 << 10)
	for range moreThanAQueue {
		if line, err := s.dial(request).reader.ReadString('\n'); !strings.Contains(line, "200") {
			t.Fatalf("got %q, %v", line, err)
		}
	}
	s.expectAnswer(smallRequest)
}

func TestStalledReadersGiveWayWhenMemoryIsShort(t *testing.T) {
	t.Parallel()
	s := serve(t, smallBudgets)
	const size = 3 << 19
	stalled := s.dial(binaryRequest(size))
	eventually(t, "an unread answer", func() bool {
		held, _ := s.server.answers.Load()
		return held >= 2*size
	})
	s.expectAnswer(smallRequest)
	s.dial(binaryRequest(size)).expect(http.StatusOK, strings.Repeat(string(testmodel.Vector(6).Data), size/4))
	if taken, _ := io.Copy(io.Discard, stalled); taken >= 2*size {
		t.Errorf("the stalled reader kept all its %d bytes", taken)
	}
	s.awaitMetric("edged_answer_bytes 0")
}

func TestALargeAnswerIsEncodedAsItIsRead(t *testing.T) {
	s := serve(t, smallBudgets)
	s.activate("twice", "version = '1'", testmodel.Binary("Add", -1))
	const count = 1 << 20
	description := input(fmt.Sprintf("[%d]", count), fmt.Sprintf(`"parameters": {"binary_data_size": %d}`, 4*count))
	caller := s.dial(head("POST /v2/models/twice/infer", length(len(description)+4*count), headerLength+": "+strconv.Itoa(len(description))) +
		description + strings.Repeat(string(testmodel.Vector(-1.0/3).Data), count))
	want := sha256.Sum256([]byte(`{"model_name":"twice","model_version":"1","outputs":[{"name":"y","datatype":"FP32","shape":[1048576],"data":[` +
		strings.Repeat("-0.6666667,", count-1) + `-0.6666667]}]}`))
	response, err := http.ReadResponse(caller.reader, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	s.awaitMetric(fmt.Sprint("edged_answer_bytes ", 4*count))
	got := sha256.New()
	if _, err := io.Copy(got, response.Body); err != nil || !bytes.Equal(got.Sum(nil), want[:]) {
		t.Errorf("the answer differs: %v", err)
	}
	s.awaitMetric("edged_answer_bytes 0")
}

// discarding is a caller that reads at once.
type discarding struct{ *httptest.ResponseRecorder }

func (discarding) Write(part []byte) (int, error) { return len(part), nil }

func TestJSONWithNoRoomIsNeverWholeInMemory(t *testing.T) {
	c := &call{server: new(server), answerMemory: holding{budget: newAnswerBudget()}}
	c.answerMemory.budget.TryAcquire("another", answerBytes)
	tensor := testmodel.Vector(slices.Repeat([]float32{-1.0 / 3}, 1<<20)...)
	w := discarding{httptest.NewRecorder()}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := c.sendEncoded(w, new(http.Request), func(to io.Writer) error { return writeElements(to, tensor) })
	runtime.ReadMemStats(&after)
	size, _ := strconv.ParseUint(w.Header().Get("Content-Length"), 10, 64)
	if taken := after.TotalAlloc - before.TotalAlloc; err != nil || taken > size/4 {
		t.Errorf("an answer of %d bytes took %d: %v", size, taken, err)
	}
}

func TestAStalledChatStreamHoldsNoPlace(t *testing.T) {
	s := serve(t)
	model, err := os.ReadFile(testenv.Shared(t, "models/stories260K.gguf"))
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	testmodel.Write(t, dir+"/m.gguf", string(model))
	testmodel.Write(t, dir+"/model.toml", "name = 'm'\nversion = '1'\n[[variant]]\nfile = 'm.gguf'")
	if err := s.models.Activate(t.Context(), serving.Source{Dir: dir}, nil); err != nil {
		t.Fatal(err)
	}
	const tokens = 300 // whose odds are more than a socket holds
	body := greeting + fmt.Sprintf(`"stream": true, "top_logprobs": 20, "logit_bias": {"1": -100, "2": -100}, "max_tokens": %d}`, tokens)
	stalled := s.dial(head("POST /v1/chat/completions", length(len(body))) + body)
	s.awaitMetric(`edged_model_requests_total{model="m"} 1`)
	if s.server.sweeper.calls.Load() != 1 {
		t.Error("the stream did not stall")
	}
	_, events := stalled.hear()
	odds := 0
	for line := range strings.Lines(events) {
		var chunk struct {
			Choices []struct {
				LogProbs struct{ Content []chatLogProb }
			}
		}
		if json.Unmarshal([]byte(strings.TrimPrefix(line, "data: ")), &chunk) == nil {
			odds += len(chunk.Choices[0].LogProbs.Content)
		}
	}
	if odds != tokens || !strings.HasSuffix(events, "[DONE]\n\n") {
		t.Errorf("got the odds of %d tokens, and then %q", odds, events[len(events)-50:])
	}
}

func TestTextThatSwellsWhenDecodedIsRefusedFirst(t *testing.T) {
	s := serve(t)
	values := "[" + strings.Repeat("{},", maxJSONValues) + "{}]"
	for _, body := range []string{
		`{"model": "m", "messages": ` + values + `}`,
		`{"model": "m", "messages": [{"role": "assistant", "tool_calls": [{"function": {"arguments": "` + values + `"}}]}]}`,
	} {
		if code, _, answer := s.call("POST /v1/chat/completions", body); code/100 != 4 || !strings.Contains(answer, "JSON values") {
			t.Errorf("got %d %s", code, answer)
		}
	}
}

func FuzzCountValues(f *testing.F) {
	f.Add(`[1, "a,\"[", {"b": [[], {}]}]`)
	var count func(value any) int
	count = func(value any) (n int) {
		list, _ := value.([]any)
		object, _ := value.(map[string]any)
		for _, member := range object {
			list = append(list, member)
		}
		for _, item := range list {
			n += 1 + count(item)
		}
		return n
	}
	f.Fuzz(func(t *testing.T, text string) {
		var value any
		counted := countValues([]byte(text))
		if json.Unmarshal([]byte(text), &value) == nil && counted < count(value) {
			t.Errorf("counted %d of %d", counted, count(value))
		}
	})
}

func TestWhatRequestsLeaveBehindGoesBackToTheSystem(t *testing.T) {
	s := &sweeper{inUse: func() int64 { return 0 }}
	const size = 4 * sweepAfterBytes
	debug.FreeOSMemory()
	before := residentHeap()
	runtime.KeepAlive(bytes.Repeat([]byte{1}, size))
	s.sweep()
	if kept := residentHeap() - before; kept > size/4 {
		t.Errorf("kept %d of %d bytes", kept, size)
	}
}
