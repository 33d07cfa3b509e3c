package ladder

import (
	"context"
	"fmt"
	"image"
	"math/rand/v2"

	"edged/task/media/picture"
	"edged/task/media/sample"
)

const (
	photoViews = 32
	maxSamples = 64
	viewSide   = 320
)

// makeViews returns raw RGB frames: first the samples, and then crops of the built-in photograph, the same at every call.
// Half of the crops are also turned and recoloured, since scores must vary for their order to show.
func makeViews(ctx context.Context, samples []picture.Image) ([]picture.Image, error) {
	var views []picture.Image
	for i, given := range samples {
		upright, err := picture.Upright(ctx, given)
		if err != nil {
			return nil, fmt.Errorf("sample %d: %w", i+1, err)
		}
		views = append(views, view{area: upright.Bounds(), channels: [3]int{0, 1, 2}}.of(upright))
	}
	photo, err := picture.Upright(ctx, sample.Photo())
	if err != nil {
		return nil, err
	}
	random := rand.New(rand.NewPCG(1, 1))
	whole := min(photo.Bounds().Dx(), photo.Bounds().Dy())
	for i := range photoViews {
		v := view{mirrored: random.IntN(2) == 0, channels: [3]int{0, 1, 2}}
		side := whole - random.IntN(whole/2)
		if i%2 == 1 {
			side /= 3
			v.turned = random.IntN(2) == 0
			v.channels = [3]int(random.Perm(3))
		}
		corner := image.Pt(random.IntN(whole-side+1), random.IntN(whole-side+1))
		v.area = image.Rect(0, 0, side, side).Add(corner)
		views = append(views, v.of(photo))
	}
	return views, nil
}

// view is one way to look at an image.
type view struct {
	area             image.Rectangle
	mirrored, turned bool
	channels         [3]int
}

func (v view) of(source *image.RGBA) picture.Image {
	pixels := make([]byte, 0, 3*viewSide*viewSide)
	for row := range viewSide {
		for column := range viewSide {
			x, y := column, row
			if v.mirrored {
				x = viewSide - 1 - x
			}
			if v.turned {
				x, y = y, x
			}
			at := source.PixOffset(v.area.Min.X+x*v.area.Dx()/viewSide, v.area.Min.Y+y*v.area.Dy()/viewSide)
			for _, channel := range v.channels {
				pixels = append(pixels, source.Pix[at+channel])
			}
		}
	}
	return picture.Image{Data: pixels, Format: "rgb", Width: viewSide, Height: viewSide}
}
