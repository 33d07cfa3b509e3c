// Package sample holds the photograph that models are tried on when nobody has given another.
package sample

import (
	_ "embed"

	"edged/task/media/picture"
)

// CREDITS.md says where the file comes from.
//
//go:embed astronaut.jpg
var astronaut []byte

// Photo is a colour JPEG, 384 pixels square, of a person who faces the camera. Its Data is shared: never write to it.
func Photo() picture.Image { return picture.Image{Data: astronaut} }
