//go:build !soak

package coordinator

const harmfulSeeds, healthySeeds = 1, 6
