// Package e2e tests the built programs as real processes. It has no code but its tests.
package e2e
