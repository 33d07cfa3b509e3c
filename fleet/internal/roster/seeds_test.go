//go:build !soak

package roster

const harmfulSeeds, healthySeeds = 1, 6
