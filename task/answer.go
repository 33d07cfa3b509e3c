package task

import (
	"encoding/json"
	"image"
	"strconv"

	"edged/task/media/mask"
	"edged/task/media/picture"
)

// Request is an image, or else texts.
type Request struct {
	Image    picture.Image
	TopK     int      // zero means the release's own
	MinScore *float64 // and so does nil
	Classes  []string // the labels or indices of the only classes to find; nil means all

	Texts      []string
	Dimensions int   // zero means all of them
	Truncate   *bool // whether a text that is too long is cut, or else refused; nil means as the release says
}

// Answer has the fields of its task set, even if to empty lists, and the others zero.
type Answer struct {
	Labels []Label `json:"labels,omitzero"`

	Width      int         `json:"width,omitzero"` // of the upright image
	Height     int         `json:"height,omitzero"`
	Detections []Detection `json:"detections,omitzero"`
	// Semantic says that each detection is all the pixels of a class, and not one thing.
	Semantic bool `json:"-"`

	Text  *string `json:"text,omitzero"` // of all the lines
	Lines []Line  `json:"lines,omitzero"`

	Embeddings [][]float32 `json:"embeddings,omitzero"`
	Tokens     int         `json:"tokens,omitzero"`

	Truncated Truncation `json:"truncated,omitzero"`
}

// Label is one class and how well the image fits it.
type Label struct {
	Label string  `json:"label"`
	Index int     `json:"index"`
	Score float32 `json:"score"`
}

// NewLabel names a class that has no label by its index.
func NewLabel(labels []string, class int, score float64) Label {
	if class >= 0 && class < len(labels) {
		return Label{labels[class], class, float32(score)}
	}
	return Label{strconv.Itoa(class), class, float32(score)}
}

// Box is in the pixels of the upright original image, from its top left corner.
type Box struct {
	Left   float32 `json:"left"`
	Top    float32 `json:"top"`
	Right  float32 `json:"right"`
	Bottom float32 `json:"bottom"`
}

// Detection is one thing in an image.
type Detection struct {
	Label
	Box       Box        `json:"box"`
	Polygon   Polygon    `json:"polygon,omitzero"` // of a rotated box, which Box encloses
	Mask      *Mask      `json:"mask,omitzero"`
	Keypoints []Keypoint `json:"keypoints,omitzero"`
}

// Polygon lists corners as x and y, clockwise, in the same pixels as a Box.
type Polygon [][2]float32

// Mask is in COCO's run-length form, as pycocotools writes it, and covers the upright original image.
type Mask struct {
	Size   [2]int `json:"size"` // height and width
	Counts string `json:"counts"`
}

// NewMask writes a mask as answers hold it.
func NewMask(m mask.Mask) *Mask {
	return &Mask{Size: [2]int{m.Height, m.Width}, Counts: m.Counts()}
}

// Decode gives the mask in the form that can be measured.
func (m *Mask) Decode() (mask.Mask, error) { return mask.Parse(m.Size[0], m.Size[1], m.Counts) }

// Keypoint is one joint or landmark, in the same pixels as a Box.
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

// BoxOf covers a rectangle of pixels.
func BoxOf(r image.Rectangle) Box {
	return Box{float32(r.Min.X), float32(r.Min.Y), float32(r.Max.X), float32(r.Max.Y)}
}

// Within is the part of b that lies in other.
func (b Box) Within(other Box) Box {
	return Box{max(b.Left, other.Left), max(b.Top, other.Top), min(b.Right, other.Right), min(b.Bottom, other.Bottom)}
}

// Area is zero for a box that is inside out.
func (b Box) Area() float64 { return float64(max(b.Right-b.Left, 0)) * float64(max(b.Bottom-b.Top, 0)) }

// IoU is the area that two boxes share over the area that they cover, or zero if they share none.
func (b Box) IoU(other Box) float64 {
	shared := b.Within(other).Area()
	if shared == 0 {
		return 0
	}
	return shared / (b.Area() + other.Area() - shared)
}

// Truncation says what an answer leaves out. In JSON it is true for detections, and a list for texts.
type Truncation struct {
	Detections bool  // more were found than the answer lists
	Texts      []int // those that were too long, by index
}

// IsZero reports that nothing was left out.
func (t Truncation) IsZero() bool { return !t.Detections && len(t.Texts) == 0 }

// MarshalJSON implements json.Marshaler.
func (t Truncation) MarshalJSON() ([]byte, error) {
	if len(t.Texts) > 0 {
		return json.Marshal(t.Texts)
	}
	return json.Marshal(t.Detections)
}
