// Package oip translates element types between the engine's names and the Open Inference Protocol's.
package oip

import "strings"

// Datatype turns an engine type such as "float32" into "FP32".
func Datatype(engineType string) string {
	return strings.Replace(strings.ToUpper(engineType), "FLOAT", "FP", 1)
}

// EngineType turns a datatype such as "FP32", in any letter case, into "float32".
func EngineType(datatype string) string {
	return strings.Replace(strings.ToLower(strings.TrimSpace(datatype)), "fp", "float", 1)
}
