package api

import (
	"errors"
	"fmt"
	"net/http"

	"edged/agent/internal/health"
	"edged/agent/internal/serving"
	"edged/agent/internal/worker"
	"edged/engine"
	"edged/internal/cli"
	"edged/internal/protocol/oip"
)

const platform = "onnx_onnxv1"

func (s *server) deviceStatus(w http.ResponseWriter, _ *http.Request) error {
	return sendJSON(w, http.StatusOK, s.config.Status())
}

func (s *server) serverMetadata(w http.ResponseWriter, _ *http.Request) error {
	return sendJSON(w, http.StatusOK, map[string]any{
		"name": "edged", "version": cli.Version, "extensions": []string{"binary_tensor_data", "classification", "model_configuration", "sequence"}})
}

func (s *server) live(w http.ResponseWriter, _ *http.Request) error {
	return sendJSON(w, http.StatusOK, map[string]bool{"live": true})
}

func (s *server) ready(w http.ResponseWriter, _ *http.Request) error {
	if err := Readiness(s.models); err != nil {
		return refusal{http.StatusServiceUnavailable, err}
	}
	return sendJSON(w, http.StatusOK, map[string]bool{"ready": true})
}

// Readiness says why the device is not ready. One that has yet to be given a model is ready.
func Readiness(registry *serving.Registry) error {
	select {
	case <-registry.Started():
	default:
		return errors.New("edged is loading its models")
	}
	models := registry.Models()
	for _, m := range models {
		if !m.Ready {
			return fmt.Errorf("%s: %s", m.Name, m.Problem)
		}
	}
	if len(models) > 0 {
		return nil
	}
	if texts := health.Texts(registry.Problems.All(), health.Blocking); len(texts) > 0 {
		return errors.New(texts[0])
	}
	return nil
}

func (s *server) model(w http.ResponseWriter, r *http.Request) (serving.Model, error) {
	m, err := s.models.Model(r.Context(), r.PathValue("name"), r.PathValue("version"))
	if err == nil {
		setOrigin(w, serving.Origin{Version: m.Version, Variant: m.Variant, Backend: m.Backend})
	}
	return m, err
}

func (s *server) modelReady(w http.ResponseWriter, r *http.Request) error {
	m, err := s.model(w, r)
	if err != nil {
		return err
	}
	if !m.Ready {
		return fmt.Errorf("%w: %s", worker.ErrUnavailable, m.Problem)
	}
	return sendJSON(w, http.StatusOK, map[string]any{"name": m.Name, "ready": true})
}

func (s *server) modelMetadata(w http.ResponseWriter, r *http.Request) error {
	m, err := s.model(w, r)
	if err != nil {
		return err
	}
	metadata := map[string]any{
		"name": r.PathValue("name"), "versions": []string{m.Version}, "platform": platform,
		"inputs": describePorts(m.Inputs), "outputs": describePorts(m.Outputs),
	}
	if m.Stateful {
		metadata["stateful"] = true
	}
	if m.Entries != nil {
		metadata["entries"] = m.Entries
	}
	return sendJSON(w, http.StatusOK, metadata)
}

func describePorts(ports []engine.Port) []wireTensor {
	described := []wireTensor{}
	for _, port := range ports {
		described = append(described, describe(port.Name, port.Type, port.Shape))
	}
	return described
}

func describe(name string, element engine.DataType, shape []int) wireTensor {
	return wireTensor{Name: name, Datatype: oip.Datatype(string(element)), Shape: append([]int{}, shape...)}
}
