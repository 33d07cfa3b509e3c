package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
)

// Prediction is what a model made of an image or of texts.
type Prediction struct {
	Model string `json:"model"`
	Origin
	Labels []Label `json:"labels,omitzero"` // from classify, best first

	Width      int         `json:"width,omitempty"` // the size of the upright image
	Height     int         `json:"height,omitempty"`
	Detections []Detection `json:"detections,omitzero"` // from detect, segment and pose, best first
	// MoreDetections reports that top_k cut the list short. The API calls it "truncated".
	MoreDetections bool `json:"-"`

	Text  *string `json:"text,omitzero"`  // from ocr: all the lines
	Lines []Line  `json:"lines,omitzero"` // in reading order

	Embeddings [][]float32 `json:"embeddings,omitzero"` // from embed, one for each text
	Space      string      `json:"space,omitempty"`     // vectors can be compared if Model and Space are the same
	Tokens     int         `json:"tokens,omitempty"`
	Truncated  []int       `json:"truncated,omitempty"` // the texts that were too long, and were cut short
}

// plainPrediction has none of Prediction's methods.
type plainPrediction Prediction

// UnmarshalJSON reads "truncated", which is true for detections and a list for texts.
func (p *Prediction) UnmarshalJSON(data []byte) error {
	answer := struct {
		*plainPrediction
		Truncated json.RawMessage `json:"truncated"`
	}{plainPrediction: (*plainPrediction)(p)}
	if err := json.Unmarshal(data, &answer); err != nil || answer.Truncated == nil {
		return err
	}
	if answer.Truncated[0] == '[' {
		return json.Unmarshal(answer.Truncated, &p.Truncated)
	}
	return json.Unmarshal(answer.Truncated, &p.MoreDetections)
}

// MarshalJSON writes the prediction as the API does.
func (p Prediction) MarshalJSON() ([]byte, error) {
	if !p.MoreDetections {
		return json.Marshal(plainPrediction(p))
	}
	return json.Marshal(struct {
		plainPrediction
		Truncated bool `json:"truncated"`
	}{plainPrediction(p), true})
}

// Label is one class, and how well the image fits it.
type Label struct {
	Label string  `json:"label"`
	Index int     `json:"index"`
	Score float32 `json:"score"`
}

// Detection is one object, and where it is in the original image's pixels.
type Detection struct {
	Label string  `json:"label"`
	Index int     `json:"index"`
	Score float32 `json:"score"`
	Box   Box     `json:"box"`

	Polygon   Polygon    `json:"polygon,omitzero"`   // of a rotated box, which Box encloses
	Mask      *Mask      `json:"mask,omitzero"`      // from segment
	Keypoints []Keypoint `json:"keypoints,omitzero"` // from pose
}

// Polygon lists corners as x and y, clockwise.
type Polygon [][2]float32

// Mask is a set of the image's pixels in COCO's run-length form, as pycocotools writes it.
type Mask struct {
	Size   [2]int `json:"size"` // height and width
	Counts string `json:"counts"`
}

// Keypoint is one joint or landmark. One that is hidden has a low score, and its place is a guess.
type Keypoint struct {
	Name  string  `json:"name"`
	X     float32 `json:"x"`
	Y     float32 `json:"y"`
	Score float32 `json:"score"`
}

// Line is one line of text in an image.
type Line struct {
	Text    string  `json:"text"`
	Score   float32 `json:"score"`
	Polygon Polygon `json:"polygon"`
}

// Box is a rectangle, measured from the image's top left corner.
type Box struct {
	Left   float32 `json:"left"`
	Top    float32 `json:"top"`
	Right  float32 `json:"right"`
	Bottom float32 `json:"bottom"`
}

// Frame is a picture as a camera delivers it, with no padding between rows.
type Frame struct {
	Format        string // "rgb", "bgr", "nv12" or "yuyv"
	Width, Height int
	Pixels        []byte
}

// Predict sends a JPEG, PNG or WebP file to a model whose task takes images.
func (c *Client) Predict(ctx context.Context, model string, image []byte) (*Prediction, error) {
	return c.predictImage(ctx, model, url.Values{}, image)
}

// PredictFrame is Predict without the cost of encoding and decoding a file.
func (c *Client) PredictFrame(ctx context.Context, model string, frame Frame) (*Prediction, error) {
	query := url.Values{"format": {frame.Format}, "width": {strconv.Itoa(frame.Width)}, "height": {strconv.Itoa(frame.Height)}}
	return c.predictImage(ctx, model, query, frame.Pixels)
}

func (c *Client) predictImage(ctx context.Context, model string, query url.Values, image []byte) (*Prediction, error) {
	if classes, _ := ctx.Value(classesKey{}).(string); classes != "" {
		query.Set("classes", classes)
	}
	if len(query) == 0 {
		return c.predict(ctx, model, "", http.Header{}, image)
	}
	return c.predict(ctx, model, "?"+query.Encode(), http.Header{}, image)
}

// Embed sends texts to a model whose task is embed. One that is too long is refused: see WithTruncation.
func (c *Client) Embed(ctx context.Context, model string, texts ...string) (*Prediction, error) {
	request := map[string]any{"input": texts}
	if ctx.Value(truncateKey{}) != nil {
		request["truncate"] = true
	}
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	return c.predict(ctx, model, "", http.Header{"Content-Type": {"application/json"}}, body)
}

func (c *Client) predict(ctx context.Context, model, query string, header http.Header, body []byte) (*Prediction, error) {
	header, answer, err := c.call(ctx, http.MethodPost, "/v1/models/"+url.PathEscape(model)+"/predict"+query, header, body)
	if err != nil {
		return nil, err
	}
	prediction, err := decode[Prediction](answer)
	if err == nil {
		prediction.Fallback = originOf(header).Fallback
		prediction.Space = header.Get("Edged-Space")
	}
	return prediction, err
}
