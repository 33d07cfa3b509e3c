package doctor

import (
	"testing"

	"edged/agent/internal/worker"
)

func TestEitherOfAPisMailboxesWillDoAndNeitherIsAGPU(t *testing.T) {
	for _, node := range []string{"dev/vcio_gencmd", "dev/vcio"} {
		err := examine(t, map[string]string{"edged.toml": "", node: ""}, func(w worker.Worker) (worker.Worker, error) { return w, nil },
			`ok +sensors +\S+ may use \S+/`+node+`\n`, `warn +devices +there is no GPU`)
		if err != nil {
			t.Error(err)
		}
	}
}
