//go:build soak

package roster

const harmfulSeeds, healthySeeds = 50, 1000
