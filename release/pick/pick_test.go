package pick

import (
	"strings"
	"testing"
)

func TestTheModelIsFoundByName(t *testing.T) {
	for files, want := range map[string]string{
		"README.md model.safetensors onnx/model_O4.onnx onnx/model.onnx onnx/model_qint8_avx512_vnni.onnx onnx/model_q4f16.onnx": "onnx/model.onnx",
		"onnx/model_fp16.onnx onnx/model.onnx onnx/text_model.onnx onnx/vision_model.onnx":                                       "onnx/model.onnx",
		"Net_w8a8.tflite Net.tflite Net_float.ONNX":                                                                              "Net_float.ONNX",
		"pose_edgetpu.tflite pose_int8_quant.tflite":                                                                             "pose_int8_quant.tflite",
		"fp16/yolo.onnx fp32/yolo.onnx":                                                                                          "fp32/yolo.onnx",
		"Qwen3-0.6B-Q8_0.gguf Qwen3-0.6B-IQ4_XS.gguf Qwen3-0.6B-Q4_K_M.gguf Qwen3-0.6B-UD-Q4_K_XL.gguf mmproj-F16.gguf m.onnx":   "Qwen3-0.6B-Q4_K_M.gguf",
		"a.IQ2_XXS.gguf a.f16.gguf a.Q2_K.gguf a.Q4_0_4_8.gguf":                                                                  "a.f16.gguf",
		"a-q4_k_m-00001-of-00002.gguf a-q4_k_m-00002-of-00002.gguf a-q2_k.gguf":                                                  "a-q2_k.gguf",
		"ch_v4_rec_infer.onnx ch_v4_det_infer.onnx ch_cls_infer.onnx keys.txt":                                                   "ch_v4_det_infer.onnx ch_v4_rec_infer.onnx ch_cls_infer.onnx",
		"det/inference.onnx rec/inference.onnx":                                                                                  "det/inference.onnx rec/inference.onnx",

		"det.onnx en_rec.onnx ch_rec.onnx":                                   "it has several models: ch_rec.onnx, det.onnx, en_rec.onnx",
		"yolov8n.onnx yolov8s.onnx yolov8s_int8.onnx":                        "it has several models: yolov8n.onnx, yolov8s.onnx",
		"onnx/encoder_model.onnx onnx/decoder_model.onnx":                    "it has several models: onnx/decoder_model.onnx, onnx/encoder_model.onnx",
		"Llama-3.2-1B-Q4_0.gguf Llama-3.2-3B-Q4_0.gguf":                      "it has several models: Llama-3.2-1B-Q4_0.gguf, Llama-3.2-3B-Q4_0.gguf",
		"a-q4_k_m-00001-of-00002.gguf a-q4_k_m-00002-of-00002.gguf":          ErrSplit.Error(),
		"model.safetensors model.onnx_data model.onnx.json imatrix.gguf a.b": ErrNoModel.Error(),
	} {
		choice, err := Among(strings.Fields(files))
		got := strings.Join(choice.Files, " ")
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", files, got, want)
		}
	}
}

func TestTheRemedySuitsTheWeights(t *testing.T) {
	for want, c := range map[string]struct{ file, config string }{
		"--model o/r r-onnx":    {"model.safetensors", `{"model_type": "bert", "architectures": ["BertModel"]}`},
		"convert_hf_to_gguf.py": {"model.safetensors", `{"model_type": "llama", "architectures": ["LlamaForCausalLM"]}`},
		`the family "phi3"`:     {"model.safetensors", `{"model_type": "phi3", "architectures": ["Phi3ForCausalLM"]}`},
		"yolo export":           {"best.pt", ""},
		"name one that has":     {"README.md", "{"},
	} {
		if got := Remedy("o/r", []string{c.file}, []byte(c.config)); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
