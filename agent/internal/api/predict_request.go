package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"edged/agent/internal/serving"
	"edged/internal/plaintext"
	"edged/release/manifest"
	"edged/task"
	"edged/task/catalog"
)

// maxFieldBytes bounds a form's field, other than its file.
const maxFieldBytes = 256

// maxNamedClasses bounds those that a request names.
const maxNamedClasses = 256

func takesTexts(kind string) bool { return catalog.Named(kind).Takes == catalog.Texts }

// predictKeys lists what a task takes in the query, or as a form's fields.
func predictKeys(kind string) []string {
	if takesTexts(kind) {
		return []string{"dimensions", "truncate"}
	}
	if manifest.FindsThings(kind) {
		return []string{"top_k", "min_score", "classes", "format", "width", "height"}
	}
	return []string{"top_k", "min_score", "format", "width", "height"}
}

// decodePredict reads a request for a model whose task is kind.
func decodePredict(kind, rawQuery, contentType string, body []byte) (task.Request, error) {
	options, err := parseQuery(rawQuery)
	if err != nil {
		return task.Request{}, err
	}
	mediaType, parameters, _ := mime.ParseMediaType(contentType) // a malformed one says nothing
	if mediaType == "multipart/form-data" {
		body, err = readForm(multipart.NewReader(bytes.NewReader(body), parameters["boundary"]), len(body), options)
		if err != nil {
			return task.Request{}, err
		}
	}
	var request task.Request
	if takesTexts(kind) {
		request, err = postedTexts(contentType, body)
	} else {
		request.Image.Data = body
	}
	if err != nil {
		return task.Request{}, err
	}
	err = applyOptions(&request, options, predictKeys(kind))
	return request, err
}

// readForm returns a form's only file, and adds its other fields to options.
func readForm(form *multipart.Reader, size int, options url.Values) ([]byte, error) {
	var file *bytes.Buffer
	for range maxKeys {
		part, err := form.NextPart()
		switch {
		case err != nil && file == nil:
			return nil, serving.BadInput("the form holds no file (%w): attach one, as curl -F image=@FILE does", err)
		case err == io.EOF: //nolint:errorlint // a form that is cut short gives a wrapped one
			return file.Bytes(), nil
		case err != nil:
			return nil, serving.BadInput("read the form: %w", err)
		case part.FileName() == "":
			err = readField(part, options)
		case file != nil:
			return nil, serving.BadInput("the form holds a second file, %.80q: send each in a request of its own", part.FileName())
		default:
			file = bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
			_, err = file.ReadFrom(part)
		}
		if err != nil {
			return nil, serving.BadInput("read the form's %.40q: %w", part.FormName(), err)
		}
	}
	return nil, serving.BadInput("the form has %d parts or more: send one file, and only the fields that it needs", maxKeys)
}

func readField(part *multipart.Part, options url.Values) error {
	value, err := io.ReadAll(io.LimitReader(part, maxFieldBytes+1))
	if len(value) > maxFieldBytes {
		return errors.New("it is too long for a setting: if it is the file, give it a filename, as curl -F image=@FILE does")
	}
	if len(value) > 0 { // a browser sends the fields that were left blank too
		options.Add(part.FormName(), string(value))
	}
	return err
}

func applyOptions(request *task.Request, options url.Values, known []string) error {
	for _, key := range slices.Sorted(maps.Keys(options)) {
		if !slices.Contains(known, key) {
			return unknownKey("setting", key, known)
		}
		values := slices.Compact(options[key])
		if key == "classes" { // a list, which clients may also send as the same key repeated
			values = []string{strings.Join(values, ",")}
		}
		if len(values) > 1 {
			return serving.BadInput("%s is given as both %.40q and %.40q: give it once", key, values[0], values[1])
		}
		if err := applyOption(request, key, strings.TrimSpace(values[0])); err != nil {
			return err
		}
	}
	switch image := request.Image; {
	case image.Format != "" && min(image.Width, image.Height) == 0:
		return serving.BadInput("format is for raw frames, which also need their size, as in ?format=nv12&width=1280&height=720")
	case image.Format == "" && max(image.Width, image.Height) > 0:
		return serving.BadInput("width and height are for raw frames, which also need their format, as in ?format=nv12&width=1280&height=720")
	}
	return nil
}

func applyOption(request *task.Request, key, value string) error {
	switch key {
	case "format":
		request.Image.Format = value
	case "classes":
		request.Classes = strings.SplitN(value, ",", maxNamedClasses+1)
		if len(request.Classes) > maxNamedClasses || slices.Contains(request.Classes, "") {
			return serving.BadInput("classes is %.40q: give 1 to %d labels or indices, as in classes=person,car", value, maxNamedClasses)
		}
	case "min_score":
		score, err := strconv.ParseFloat(value, 64)
		if err != nil || !(score >= 0 && score <= 1) {
			return serving.BadInput("min_score is %.40q: use a number from 0 to 1", value)
		}
		request.MinScore = &score
	case "truncate":
		truncate, err := strconv.ParseBool(value)
		if err != nil {
			return serving.BadInput("truncate is %.40q: use true or false", value)
		}
		if request.Truncate != nil && *request.Truncate != truncate {
			return serving.BadInput("truncate differs between the query and the body: give it once")
		}
		request.Truncate = &truncate
	case "top_k":
		return setCount(&request.TopK, key, value)
	case "width":
		return setCount(&request.Image.Width, key, value)
	case "height":
		return setCount(&request.Image.Height, key, value)
	case "dimensions":
		return setCount(&request.Dimensions, key, value)
	}
	return nil
}

func setCount(field *int, key, value string) error {
	count, err := strconv.Atoi(value)
	if err != nil || count < 1 {
		return serving.BadInput("%s is %.40q: use a whole number from 1", key, value)
	}
	if *field != 0 && *field != count {
		return serving.BadInput("%s differs between the query and the body: give it once", key)
	}
	*field = count
	return nil
}

// formFields tells a form from a plain text, which curl -d labels as one too.
var formFields = regexp.MustCompile(`^\w+=\S*$`)

func looksLikeJSON(text []byte) bool {
	text = bytes.TrimSpace(text)
	return bytes.HasPrefix(text, []byte("{")) || bytes.HasPrefix(text, []byte("[")) && json.Valid(text)
}

// postedTexts takes JSON as /v1/embeddings does, even unlabelled as curl -d sends it, or else one plain text.
func postedTexts(contentType string, body []byte) (task.Request, error) {
	if len(body) > maxTextBytes {
		return task.Request{}, errTextTooLarge
	}
	kind, _, _ := mime.ParseMediaType(contentType) // a malformed one says nothing
	text := plaintext.UTF8(body)
	switch {
	case kind == "application/x-www-form-urlencoded" && formFields.Match(text):
		return task.Request{}, serving.BadInput(`the body is a form, %.40q: send one text as text/plain, or {"input": ["a text"]} as application/json`, text)
	case kind == "application/json" || !strings.HasPrefix(kind, "text/") && looksLikeJSON(text):
		request, err := decodeEmbeddings(body)
		if err == nil && request.Encoding == "base64" {
			err = serving.BadInput(`predict answers in floats: for "encoding_format": "base64", use /v1/embeddings`)
		}
		return request.task(), err
	case len(text) == 0 || !utf8.Valid(text):
		return task.Request{}, serving.BadInput(`the model takes text: send one in UTF-8, or several as {"input": ["a text", "another"]}`)
	}
	return task.Request{Texts: []string{string(text)}}, nil
}
