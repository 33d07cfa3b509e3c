//go:build soak

package roster

const harmfulSeeds, healthySeeds = 20, 300
