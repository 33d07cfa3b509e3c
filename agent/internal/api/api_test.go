package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"io"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"edged/agent/internal/events"
	"edged/agent/internal/serving"
	"edged/agent/internal/testmodel"
	"edged/agent/internal/worker"
)

type socket struct {
	t      testing.TB
	path   string
	models *serving.Registry
	server *Server
}

// serve offers "sums", whose outputs are x+x and x/x, and the classifier "colour".
// Each of adjust can change the server before it starts.
func serve(t testing.TB, adjust ...func(*Server)) socket {
	dir := t.TempDir()
	models := serving.NewRegistry(worker.InProcess, worker.CPU, slog.New(slog.DiscardHandler), func() {})
	t.Cleanup(models.Close)
	both := []string{"x", "x"}
	for _, release := range []string{
		testmodel.Release(t, dir+"/sums", "version = '1.0'", testmodel.Graph([]int{-1, 2},
			testmodel.Node{Op: "Add", Output: "sum", Inputs: both}, testmodel.Node{Op: "Div", Output: "ratio", Inputs: both})),
		testmodel.Release(t, dir+"/colour", "version = '2'\ntask = 'classify'\n[classify]\nscores = 'raw'\nlabels = ['r', 'g', 'b']\nmean = 0", testmodel.Colour(4)),
	} {
		if err := models.Activate(t.Context(), serving.Source{Dir: release}, nil); err != nil {
			t.Fatal(err)
		}
	}
	models.MarkStarted()
	listener, err := Listen(filepath.Join(dir, "s"))
	if err != nil {
		t.Fatal(err)
	}
	server := NewServer(Config{Models: models, Events: new(events.Bus), Status: func() any { return "fine" }})
	for _, change := range adjust {
		change(server)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return socket{t, listener.Addr().String(), models, server}
}

// call sends a request such as "POST /path", with headers as names and values in turn.
func (s socket) call(line, body string, headers ...string) (int, http.Header, string) {
	s.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://edged"+path, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	transport := &http.Transport{Dial: func(_, _ string) (net.Conn, error) { return net.Dial("unix", s.path) }}
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	return response.StatusCode, response.Header, strings.TrimSuffix(string(answer), "\n")
}

const (
	inferSums = "POST /v2/models/sums/infer"
	predict   = "POST /v1/models/colour/predict"
)

func input(shape, rest string) string {
	return `{"inputs": [{"name": "x", "datatype": "FP32", "shape": ` + shape + `, ` + rest + `}]}`
}

func TestHealthAndMetadata(t *testing.T) {
	s := serve(t)
	for path, want := range map[string]string{
		"/v2/health/live":                    `{"live":true}`,
		"/v2/health/ready":                   `{"ready":true}`,
		"/v2":                                `"extensions":["binary_tensor_data"`,
		"/v1/status":                         `"fine"`,
		"/v2/models/sums/versions/1.0/ready": `"ready":true`,
		"/v2/models/sums":                    `"inputs":[{"name":"x","datatype":"FP32","shape":[-1,2]}]`,
	} {
		if code, _, body := s.call("GET "+path, ""); code != http.StatusOK || !strings.Contains(body, want) {
			t.Errorf("%s: got %d %s", path, code, body)
		}
	}
}

func TestJSONTensors(t *testing.T) {
	s := serve(t)
	const want = `{"model_name":"sums","model_version":"1.0","outputs":[` +
		`{"name":"sum","datatype":"FP32","shape":[2,2],"data":[2,0.2,-6,8000]},` +
		`{"name":"ratio","datatype":"FP32","shape":[2,2],"data":[1,1,1,1]}]}`
	flat := input("[2, 2]", `"data": [1, 0.1, -3, 4e3]`)
	for _, request := range []string{flat, strings.ToLower(flat) + "\r\n", input("[2.0, 2]", "\"data\": [[1, 0.1],\r\n\t[-3, 4000.0]]")} {
		code, header, body := s.call(inferSums, request)
		if origin := header.Get("Edged-Version") + header.Get("Edged-Variant") + header.Get("Edged-Backend"); body != want || origin != "1.0acpu" {
			t.Errorf("%q: got %d %s from %s", request, code, body, origin)
		}
	}
}

func TestBinaryTensorsAndChoiceOfOutputs(t *testing.T) {
	request := `{"id": "7", "parameters": {"binary_data_output": true},
		"outputs": [{"name": "ratio", "parameters": {"binary_data": false}}, {"name": "sum"}], ` +
		input("[1, 2]", `"parameters": {"binary_data_size": 8}`)[1:]
	_, header, body := serve(t).call(inferSums, request+string(testmodel.Vector(1, 2).Data), headerLength, strconv.Itoa(len(request)))
	const want = `{"id":"7","model_name":"sums","model_version":"1.0","outputs":[` +
		`{"name":"ratio","datatype":"FP32","shape":[1,2],"data":[1,1]},` +
		`{"name":"sum","datatype":"FP32","shape":[1,2],"parameters":{"binary_data_size":8}}]}`
	if body != want+string(testmodel.Vector(2, 4).Data) || header.Get(headerLength) != strconv.Itoa(len(want)) {
		t.Errorf("got %q with %v", body, header)
	}
}

func TestPredict(t *testing.T) {
	picture := image.NewRGBA(image.Rect(0, 0, 1, 1))
	picture.Set(0, 0, color.RGBA{0, 255, 0, 255})
	var file bytes.Buffer
	if err := png.Encode(&file, picture); err != nil {
		t.Fatal(err)
	}
	form := "--b\r\nContent-Disposition: form-data; name=\"image\"; filename=\"g.png\"\r\n\r\n" + file.String() + "\r\n--b--\r\n"
	s := serve(t)
	const want = `{"model":"colour","version":"2","variant":"a","backend":"cpu","labels":[{"label":"g","index":1,"score":1}]}`
	for kind, request := range map[string]string{"application/x-www-form-urlencoded": file.String(), "multipart/form-data; boundary=b": form} {
		if _, header, body := s.call(predict+"?top_k=1", request, "Content-Type", kind); body != want || header.Get("Edged-Variant") != "a" {
			t.Errorf("%s: got %s with %v", kind, body, header)
		}
	}
}

func TestRefusalsAreJSONAndSayWhy(t *testing.T) {
	s := serve(t)
	good, binary := input("[1, 2]", `"data": [1, 2]`), input("[1, 2]", `"parameters": {"binary_data_size": 8}`)
	sized := []string{headerLength, strconv.Itoa(len(binary))}
	for _, c := range []struct {
		line, body string
		headers    []string
		code       int
		want       string
	}{
		{"GET /nowhere", "", nil, 404, "try /v1/status"},
		{"GET /v2/models/sums/infer", "", nil, 405, "takes POST"},
		{"POST /v2/models/cats/infer", strings.Repeat(" ", 4<<20), nil, 404, "serves colour, sums"},
		{"GET /v2/models/sums/versions/9", "", nil, 404, "serves sums 1.0"},
		{inferSums, "", nil, 400, "not JSON"},
		{inferSums, "[]", nil, 400, "the body cannot be a JSON array"},
		{inferSums, "{}", nil, 400, `input "x" is missing`},
		{inferSums, good, []string{"Content-Encoding", "br"}, 415, "uncompressed"},
		{inferSums, good, []string{"Content-Encoding", "gzip"}, 400, "does not decompress"},
		{inferSums, "123456789", []string{headerLength, "0"}, 400, "9 bytes do not make a FP32 tensor"},
		{inferSums, `{"outputs": [{"name": "sum", "parameters": {"classification": -1}}], ` + good[1:], nil, 400, "-1 classes"},
		{inferSums, strings.Replace(good, `"x"`, `"y"`, 1), nil, 400, `its inputs are ["x"]`},
		{inferSums, strings.Replace(good, "FP32", "INT64", 1), nil, 400, "the model takes float32"},
		{inferSums, strings.Replace(good, "FP32", "BYTES", 1), nil, 400, "use FP32"},
		{inferSums, `{"outputs": [{"name": "z"}], ` + good[1:], nil, 400, `its outputs are ["sum" "ratio"]`},
		{inferSums, `{"inputs": [` + strings.Repeat("{},", 1000) + "{}]}", nil, 400, "more than 256 tensors"},
		{inferSums, input("[2, 1]", `"data": [1, 2]`), nil, 400, "the model takes [-1 2]"},
		{inferSums, input("[1.05, 2]", `"data": [1, 2]`), nil, 400, "cannot be a JSON number 1.05"},
		{inferSums, input("[-1, 2]", `"data": [1, 2]`), nil, 400, "real size"},
		{inferSums, input("[1, 2]", `"data": [1, 2, 3]`), nil, 400, "has 3 values"},
		{inferSums, input("[1, 2]", `"data": [1, null]`), nil, 400, `"null" at position 1`},
		{inferSums, input("[1, 2]", `"data": [1, 1e39]`), nil, 400, "not a float32"},
		{inferSums, input("[3, 2]", `"data": [[1, 2, 3], [4, 5, 6]]`), nil, 400, "order of the axes"},
		{inferSums, input("[1, 2]", `"data": `+strings.Repeat("[", 99)+strings.Repeat("]", 99)), nil, 400, "nested more than"},
		{inferSums, input("[4294967296, 4294967296]", `"data": []`), nil, 413, "limit of 64 MiB"},
		{inferSums, input("[1, 2]", `"data": [0, 1]`), nil, 422, `output "ratio" holds NaN`},
		{inferSums, binary + "1234", sized, 400, "4 are left"},
		{inferSums, binary + "123456789", sized, 400, "1 bytes follow"},
		{inferSums, binary, []string{headerLength, "9999"}, 400, "size of the JSON"},
		{inferSums, strings.Repeat(" ", maxBodyBytes+1), nil, 413, "limit of 64 MiB"},
		{predict, "cat.jpg", nil, 400, "--data-binary"},
		{predict + "?top_k=0", "", nil, 400, "top_k"},
		{"POST /v1/models/sums/predict", "", nil, 400, "takes tensors"},
	} {
		code, _, body := s.call(c.line, c.body, c.headers...)
		var refusal struct{ Error string }
		if err := json.Unmarshal([]byte(body), &refusal); err != nil || code != c.code || !strings.Contains(refusal.Error, c.want) {
			t.Errorf("%s %.80s: got %d %s, want %d %s", c.line, c.body, code, body, c.code, c.want)
		}
	}
}

func TestAFullQueueSaysWhenToRetry(t *testing.T) {
	s := serve(t)
	for {
		lease, err := s.models.Lease(t.Context(), "sums", "")
		if err != nil {
			break
		}
		defer lease.Done()
	}
	if code, header, body := s.call(inferSums, "{}"); code != http.StatusTooManyRequests || header.Get("Retry-After") == "" {
		t.Errorf("got %d %s with %v", code, body, header)
	}
}

func TestAnUnreadBodyIsNeverTakenForARequest(t *testing.T) {
	conn, err := net.Dial("unix", serve(t).path)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: edged\r\nContent-Length: %d\r\n\r\n", inferSums, 1<<40)
	if answer, err := io.ReadAll(conn); err != nil || !bytes.HasPrefix(answer, []byte("HTTP/1.1 413")) {
		t.Errorf("got %q, %v; want a refusal and then the end of the connection", answer, err)
	}
}
