// Command classify labels an image with a model that edged serves.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"

	"edged/client"
)

func main() {
	socket := flag.String("socket", "", "the daemon's socket, if not the default")
	flag.Parse()
	if flag.NArg() != 2 {
		log.Fatal("usage: classify [-socket PATH] MODEL IMAGE")
	}
	image, err := os.ReadFile(flag.Arg(1))
	if err != nil {
		log.Fatal(err)
	}
	answer, err := client.New(*socket).Predict(context.Background(), flag.Arg(0), image)
	if err != nil {
		log.Fatal(err)
	}
	best := answer.Labels[0]
	fmt.Printf("%q (%.2f), from the %s variant\n", best.Label, best.Score, answer.Variant)
}
