package classify

import (
	"testing"

	"edged/engine"
	"edged/task/internal/tasktest"
)

func TestWhatAClassifiersScoresMean(t *testing.T) {
	logits := tasktest.Named("b", "Gemm", tasktest.Vector(0, 1))
	drifts := tasktest.Only("", tasktest.Vector(0.25, 0.75))
	drifts.InTrials = []engine.Tensor{tasktest.Vector(-3, 4)}
	tasktest.CheckMeanings(t, subject, true, map[string]tasktest.Case{
		"a quantised softmax":      tasktest.Wants(tasktest.Only("Softmax", tasktest.Vector(0.949, 0.02)), tasktest.Pets, "cat 0.949;dog 0.02;"),
		"sigmoids":                 tasktest.Wants(tasktest.Only("Sigmoid", tasktest.Vector(0.9, 0.8)), tasktest.Pets, "cat 0.9;dog 0.8;"),
		"logits that sum to 1":     tasktest.Wants(tasktest.Only("Gemm", tasktest.Vector(0, 1)), tasktest.Pets, "dog 0.731;cat 0.269;"),
		"log probabilities":        tasktest.Wants(tasktest.Only("LogSoftmax", tasktest.Vector(-0.2231, -1.6094)), tasktest.Pets, "cat 0.8;dog 0.2;"),
		"settled only once":        tasktest.Wants(drifts, tasktest.Pets, "dog 0.622;cat 0.378;"),
		"a softmax spelt out":      tasktest.Wants(tasktest.Only("Div", tasktest.Vector(0.25, 0.75)), tasktest.Pets, "dog 0.75;cat 0.25;"),
		"one logit":                tasktest.Wants(tasktest.Only("Gemm", tasktest.Vector(0.5)), "", "0 0.622;"),
		"one logit, two labels":    tasktest.Wants(tasktest.Only("Gemm", tasktest.Vector(0.5)), tasktest.Pets, "not loaded: the label that a high score means"),
		"one probability":          tasktest.Wants(tasktest.Only("Sigmoid", tasktest.Vector(0.5)), "", "0 0.5;"),
		"a measure":                tasktest.Wants(tasktest.Only("Gemm", tasktest.Vector(34)), "", "not loaded: set classify.scores"),
		"a measure, said so":       tasktest.Wants(tasktest.Only("Gemm", tasktest.Vector(34)), "scores = 'raw'", "0 34;"),
		"no telling":               tasktest.Wants(tasktest.Only("", tasktest.Vector(0.9, 0.8)), "", "not loaded: set classify.scores"),
		"a second softmax, asked":  tasktest.Wants(tasktest.Only("Softmax", tasktest.Vector(0.9, 0.1)), "scores = 'softmax'", `not loaded: set classify.scores = "raw"`),
		"features first, by graph": tasktest.Wants(tasktest.Several(tasktest.Named("a", "Relu", tasktest.Vector(5, 1, 3)), logits), "", "1 0.731;0 0.269;"),
		"features first, by name":  tasktest.Wants(tasktest.Several(tasktest.Named("embedding", "Gemm", tasktest.Vector(5, 1)), logits), tasktest.Pets, "dog 0.731;cat 0.269;"),
		"features first, by count": tasktest.Wants(tasktest.Several(tasktest.Named("a", "Gemm", tasktest.Vector(5, 1, 3)), logits), tasktest.Pets, "dog 0.731;cat 0.269;"),
		"a feature map first":      tasktest.Wants(tasktest.Several(tasktest.Named("a", "Relu", tasktest.Shaped(nil, 1, 2, 2, 2)), logits), tasktest.Pets, "dog 0.731;cat 0.269;"),
		"two heads":                tasktest.Wants(tasktest.Several(tasktest.Named("a", "Gemm", tasktest.Vector(5, 1)), logits), tasktest.Pets, `not loaded: set classify.output to "a" or "b"`),
		"two heads, one named":     tasktest.Wants(tasktest.Several(tasktest.Named("a", "Gemm", tasktest.Vector(5, 1)), logits), tasktest.Pets+"output = 'b'", "dog 0.731;cat 0.269;"),
		"no such output":           tasktest.Wants(tasktest.Several(logits), "output = 'c'", `not loaded: no output "c"`),
	})
}

func TestASignedReleaseStillLoads(t *testing.T) {
	tasktest.CheckMeanings(t, subject, false, map[string]tasktest.Case{
		"no telling":       tasktest.Wants(tasktest.Only("", tasktest.Vector(0.9, 0.8)), "", "0 0.9;1 0.8;"),
		"a second softmax": tasktest.Wants(tasktest.Only("Softmax", tasktest.Vector(1, 0)), tasktest.Pets+"scores = 'softmax'", "cat 0.731;dog 0.269;"),
		"two heads":        tasktest.Wants(tasktest.Several(tasktest.Named("a", "Gemm", tasktest.Vector(1, 0)), tasktest.Named("b", "Gemm", tasktest.Vector(0, 1))), tasktest.Pets, "cat 0.731;dog 0.269;"),
	})
}
