// Command camera runs a model on raw video from standard input, always on the newest frame.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"edged/client"
)

func main() {
	socket := flag.String("socket", "", "the daemon's socket, if not the default")
	width, height := flag.Int("width", 640, "of a frame"), flag.Int("height", 480, "of a frame")
	flag.Parse()
	if flag.NArg() != 1 || *width < 1 || *height < 1 {
		log.Fatal("usage: camera [-socket PATH] [-width N] [-height N] MODEL < rgb24-video")
	}
	newest := make(chan []byte, 1)
	go capture(os.Stdin, 3**width**height, newest)

	edged := client.New(*socket)
	for pixels := range newest {
		answer, err := edged.PredictFrame(context.Background(), flag.Arg(0), client.Frame{Format: "rgb", Width: *width, Height: *height, Pixels: pixels})
		if busy, ok := errors.AsType[*client.Error](err); ok && busy.RetryAfter > 0 {
			log.Print(busy)
			time.Sleep(busy.RetryAfter)
			continue
		} else if err != nil {
			log.Fatal(err)
		}
		if len(answer.Labels) > 0 {
			fmt.Printf("%s: %q (%.2f)\n", answer.Variant, answer.Labels[0].Label, answer.Labels[0].Score)
		}
		for _, found := range answer.Detections {
			fmt.Printf("%s: %q (%.2f) at %.0f\n", answer.Variant, found.Label, found.Score, found.Box)
		}
	}
}

// capture drops a frame that the model has not taken yet, so that answers never lag behind the camera.
func capture(video io.Reader, size int, newest chan []byte) {
	defer close(newest)
	for {
		pixels := make([]byte, size)
		if _, err := io.ReadFull(video, pixels); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			log.Printf("read a frame: %v: check -width and -height", err)
			return
		}
		select {
		case <-newest:
		default:
		}
		newest <- pixels
	}
}
