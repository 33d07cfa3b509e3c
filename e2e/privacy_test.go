package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"edged/internal/protocol"
	"edged/internal/testenv"
)

// Every input and secret below holds one of these.
const markedText, markedNumber = "qzmarkedqz", "987654321"

var markedTensor = [3]string{"POST", "/v2/models/mnist/infer", `{"id":"TEXT","inputs":[{"name":"Input3","shape":[1,1,28,28],"datatype":"FP32","data":[NUMBER` + strings.Repeat(",NUMBER", 783) + `]}]}`}

// markedRequests are a method, a path and a body, in which TEXT and NUMBER stand for the marks.
var markedRequests = [][3]string{
	{"POST", "/v1/chat/completions", `{"model":"stories260K","max_tokens":4,"user":"TEXT","messages":[{"role":"user","content":"TEXT"}]}`},
	{"POST", "/v1/chat/completions", `{"model":"stories260K","max_tokens":4,"stream":true,"stop":["TEXT"],"messages":[{"role":"system","content":"TEXT"},{"role":"user","content":"a"}]}`},
	{"POST", "/v1/chat/completions", `{"model":"stories260K","messages":[{"role":"TEXT","content":"TEXT"}]}`},
	{"POST", "/v1/chat/completions", `{"model":"stories260K","max_tokens":4,"messages":[{"role":"user","content":"a"}],"tools":[{"type":"function","function":{"name":"TEXT"}}],"tool_choice":{"type":"function","function":{"name":"TEXT2"}}}`},
	{"POST", "/v1/chat/completions", `{"model":"stories260K","max_tokens":4,"messages":[{"role":"user","content":"a"}],"response_format":{"type":"json_schema","json_schema":{"name":"TEXT","schema":{"type":"string","pattern":"(TEXT"}}}}`},
	{"POST", "/v1/chat/completions", `{"model":"TEXT","messages":[{"role":"user","content":"TEXT"}]}`},
	{"POST", "/v1/chat/completions", `{"model":"stories260K","TEXT":"TEXT","messages":TEXT`},
	{"POST", "/v1/completions", `{"model":"stories260K","max_tokens":4,"prompt":"TEXT"}`},
	{"POST", "/v1/completions", `{"model":"stories260K","prompt":[NUMBER],"logit_bias":{"NUMBER":1}}`},
	{"POST", "/v1/completions", `{"model":"stories260K","prompt":"` + strings.Repeat("TEXT ", 2000) + `"}`},
	{"POST", "/v1/embeddings", `{"model":"stories260K","input":"TEXT"}`},
	{"POST", "/v1/models/mnist/predict?TEXT=TEXT", "\x89PNG\r\n\x1a\nTEXT"},
	{"POST", "/v1/models/TEXT/predict", "TEXT"},
	markedTensor,
	{"POST", "/v2/models/mnist/infer", `{"parameters":{"sequence_id":"TEXT","sequence_start":true},"inputs":[]}`},
	{"POST", "/v2/models/mnist/infer", `{"inputs":[{"name":"TEXT","shape":[NUMBER],"datatype":"TEXT","data":["TEXT"]}]}`},
	{"PUT", "/v1/models/mnist/pin", `{"variant":"TEXT"}`},
	{"POST", "/v1/import", "TEXT"},
	{"GET", "/TEXT", ""},
}

// sendMarked returns the status of the answer, or zero if there was none.
func (b *board) sendMarked(request [3]string, headers ...string) int {
	marks := strings.NewReplacer("TEXT", markedText, "NUMBER", markedNumber)
	req, err := http.NewRequest(request[0], "http://edged"+marks.Replace(request[1]), strings.NewReader(marks.Replace(request[2])))
	must(b.t, err)
	req.Header.Set("Authorization", "Bearer "+markedText)
	req.Header.Set("User-Agent", markedText)
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := b.http.Do(req)
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	_, _ = io.Copy(io.Discard, resp.Body) // only the log matters here
	return resp.StatusCode
}

// uplink returns all that a device has published, with each long result unpacked.
func (m *meddler) uplink() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	var all bytes.Buffer
	results := map[string]*protocol.Assembler{}
	for _, message := range m.heard[1] {
		all.Write(message.Payload)
		var fetch protocol.Fetch
		if json.Unmarshal(message.Payload, &fetch) != nil || fetch.Reply == nil {
			continue
		}
		if results[fetch.Path] == nil {
			results[fetch.Path] = new(protocol.Assembler)
		}
		all.Write(results[fetch.Path].Take(*fetch.Reply).Result)
	}
	return all.String()
}

func TestNoInputOrSecretIsLoggedOrLeavesTheDevice(t *testing.T) {
	t.Parallel()
	c := newController(t)
	b := enrolledBoard(t, c, "pi-1")
	network := &meddler{record: true}
	network.interpose(t, c, b.state)

	remote := httptest.NewServer(http.NotFoundHandler())
	defer remote.Close()
	tokenFile := filepath.Join(b.dir, "token")
	write(t, tokenFile, []byte(markedText+markedText))
	settings := fmt.Sprintf(`# The old password was %[1]s.
		telemetry.interval = '200ms'
		api = {listen = '127.0.0.1:0', token_file = '%[2]s'}
		fallback = {remote = '%[3]s/%[1]s', remote_token_file = '%[2]s'}
		updates = {trial = '0s', mirror = 'https://%[1]s:%[1]s@%[4]s/%[1]s'}
		`, markedText, tokenFile, remote.URL, remote.Listener.Addr())
	write(t, filepath.Join(b.dir, "edged.toml"), []byte(settings))
	journal, err := os.Create(filepath.Join(b.dir, "journal"))
	must(t, err)
	defer journal.Close()
	b.Process = startLoggingTo(t, journal, "edged", b.flagsForCPU()...)
	logged := func(what string) {
		t.Helper()
		within(t, patience, what+" in the log", func() bool { return bytes.Contains(read(t, journal.Name()), []byte(what)) })
	}
	logged("connected to the controller")
	for _, model := range []string{"mnist.onnx", "stories260K.gguf"} {
		c.ctl("push", testenv.Shared(t, "models/"+model), "--wait").want(0)
	}
	logged("the mirror failed")

	statuses := map[int]int{}
	for _, request := range markedRequests {
		statuses[b.sendMarked(request)]++
		b.sendMarked(request, "Edged-Lowest-Variant", markedText)
		b.sendMarked(request, "Edged-Deadline", markedText)
	}
	if statuses[http.StatusOK] < 4 || statuses[http.StatusBadRequest] < 6 || statuses[0] > 0 {
		t.Errorf("the answers were %v, so the requests no longer reach what they are meant to", statuses)
	}

	// While the workers are frozen, the requests that the queue has no room for go to the remote.
	signalWorkers := func(signal syscall.Signal) {
		for _, worker := range childrenOf(t, b.Process) {
			_ = syscall.Kill(worker, signal) // the daemon may have replaced it
		}
	}
	signalWorkers(syscall.SIGSTOP)
	var callers sync.WaitGroup
	for range 160 {
		callers.Go(func() { b.sendMarked(markedTensor) })
	}
	logged("the remote endpoint failed too")
	signalWorkers(syscall.SIGCONT)
	callers.Wait()
	within(t, patience, "a crash with the inputs in memory", func() bool {
		signalWorkers(syscall.SIGQUIT)
		return bytes.Contains(read(t, journal.Name()), []byte("SIGQUIT"))
	})
	logged("a new worker answers")

	for i, mistake := range []string{`remote = "https://me:TEXT@hub`, "token = TEXT", "api.token_file = 'TEXT'", "fallback.remote = 'https://hub?key=TEXT'"} {
		b.configure(strings.Repeat("\n", 10+i) + strings.ReplaceAll(mistake, "TEXT", markedText) + "\n")
		line := fmt.Sprintf("line %d: ", 11+i)
		within(t, patience, line+"in a report", func() bool { return strings.Contains(network.uplink(), line) })
	}

	places := c.support("pi-1", 0)
	wantAll(t, "the bundle", places["log.txt"]+places["settings.toml"], "worker| SIGQUIT", "the mirror failed", "the remote endpoint failed too", "line 14: ", `updates.mirror = "https://127.0.0.1:`)
	for _, command := range []string{"device", "logs", "doctor"} {
		places[command] = c.ctl(command, "pi-1", "--json").stdout
	}
	places["MQTT"] = network.uplink()
	wantAll(t, "MQTT", places["MQTT"], "SIGQUIT", `"findings"`, `"samples"`)
	places["the journal"] = string(read(t, journal.Name()))
	places["the stored log"] = string(read(t, filepath.Join(b.state, "log", "newer.jsonl")))

	key := strings.Split(string(read(t, filepath.Join(b.state, "identity", "device.key"))), "\n")[1]
	inRegister := fmt.Sprintf("%x", binary.LittleEndian.Uint64([]byte(markedText)))
	marks := []string{markedText, markedNumber, "9.876543", key, hex.EncodeToString([]byte(markedText)), inRegister, base64.StdEncoding.EncodeToString([]byte(markedText[:9]))}
	for place, text := range places {
		for _, mark := range marks {
			if at := strings.Index(text, mark); at >= 0 {
				t.Errorf("%s has %s, in %q", place, mark, text[max(at-150, 0):at+len(mark)])
			}
		}
	}
}
