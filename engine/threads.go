package engine

import "edged/engine/internal/workers"

// Threads returns how many threads the CPU back end uses now. Unless limited, that is as many as the process has cores.
func Threads() int { return workers.Threads() }

// LimitThreads keeps every model in the process to that many threads, from its next layer on. Zero lifts the limit.
// It may be called at any time, and changes no answer.
func LimitThreads(threads int) { workers.Limit(threads) }
